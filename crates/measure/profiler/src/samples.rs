//! Attributes the native run's samples to the loops and functions of the profile.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;

use eaves_profile::{Frame, Sample, Sampling};
use eaves_sample::{Location, Samples};
use eaves_shared_profile::{is_marker_runtime, is_thread_runtime};

use crate::code_map::{CodeMap, GENERATED, GENERATED_MODULE, WAITING};

/// `map` must already hold the instrumented run's code, if there is any. Functions that only the
/// native run reached are added to it. It also returns the code of each location.
pub fn attribute(samples: &Samples, map: &mut CodeMap) -> (Sampling, HashMap<Location, usize>) {
    let mut sampling = Sampling {
        method: samples.method,
        threads: samples.threads.clone(),
        busy_seconds: samples.busy_seconds,
        unattributed_seconds: samples.unattributed_seconds,
        biased_seconds: samples.biased_seconds,
        lost_seconds: samples.lost_seconds,
        ..Sampling::default()
    };
    // Sorting brings the threads of one location together, so that they share a frame.
    let mut times: Vec<_> = samples.times.iter().map(|(&key, &time)| (key, time)).collect();
    times.sort_unstable_by_key(|&(key, _)| key);
    let (mut modules, mut codes) = (HashMap::new(), HashMap::new());
    for threads in times.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        let ((location, _), _) = threads[0];
        let seconds: f64 = threads.iter().map(|(_, time)| time.cpu_seconds).sum();
        let frame = match location {
            Location::Generated { address } => {
                let known = map.binaries.files[GENERATED_MODULE].instructions.get(&address);
                let code = known.map_or(GENERATED, |instruction| instruction.code);
                Frame { code, address: known.map(|_| address), caller: None }
            }
            Location::InFile { file, offset } => {
                let module =
                    *modules.entry(file).or_insert_with(|| map.module(&samples.files[file]));
                let binary = &map.binaries.files[module];
                let address = binary.image.address_of_offset(offset);
                let code = match binary.instructions.get(&address) {
                    Some(instruction) => instruction.code,
                    None if is_thread_runtime(binary.path.as_os_str().as_bytes()) => WAITING,
                    None => {
                        if !is_marker_runtime(binary.path.as_os_str().as_bytes()) {
                            sampling.unreached_seconds += seconds;
                        }
                        let function = map.function(module, binary.image.function_start(address));
                        map.outside_loops(function)
                    }
                };
                *map.binaries.addresses[code].sampled_seconds.entry(address).or_default() +=
                    seconds;
                Frame { code, address: Some(address), caller: None }
            }
        };
        let stack = sampling.frames.len();
        sampling.frames.push(frame);
        codes.insert(location, frame.code);
        sampling.samples.extend(threads.iter().map(|&((_, thread), time)| Sample {
            stack,
            thread,
            time,
        }));
    }
    (sampling, codes)
}
