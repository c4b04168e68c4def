//! Attributes the native run's samples to the loops and functions of the profile.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;

use eaves_profile::{Sample, SampledTime, Sampling};
use eaves_sample::{Location, Samples};
use eaves_shared_profile::{is_marker_runtime, is_thread_runtime};

use crate::code_map::{CodeMap, WAITING};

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
    // Sorting brings the threads of one location together.
    let mut times: Vec<_> = samples.times.iter().map(|(&key, &time)| (key, time)).collect();
    times.sort_unstable_by_key(|&(key, _)| key);
    let mut codes = HashMap::new();
    let mut sums: BTreeMap<(usize, u32), SampledTime> = BTreeMap::new();
    for threads in times.chunk_by(|((a, _), _), ((b, _), _)| a == b) {
        let ((location, _), _) = threads[0];
        let seconds: f64 = threads.iter().map(|(_, time)| time.cpu_seconds).sum();
        let (module, address) = map.place(location, &samples.files);
        let binary = &map.binaries.files[module];
        let path = binary.path.as_os_str().as_bytes();
        let code = match binary.instructions.get(&address) {
            Some(instruction) => instruction.code,
            None if is_thread_runtime(path) => WAITING,
            None => {
                if !is_marker_runtime(path) && !location.is_generated() {
                    sampling.unreached_seconds += seconds;
                }
                let function = map.function_at(module, address);
                map.outside_loops(function)
            }
        };
        *map.binaries.addresses[code].sampled_seconds.entry(address).or_default() += seconds;
        codes.insert(location, code);
        threads
            .iter()
            .for_each(|&((_, thread), time)| *sums.entry((code, thread)).or_default() += time);
    }
    sampling.samples =
        sums.into_iter().map(|((code, thread), time)| Sample { code, thread, time }).collect();
    (sampling, codes)
}
