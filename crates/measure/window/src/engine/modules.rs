//! Tells which file some code comes from, and how a window must treat that file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use eaves_instrument::remote::BlockFile;
use eaves_shared_profile::{SharedProfile, is_marker_runtime, is_thread_runtime};
use eaves_tracee::memory::Mapping;
use object::Object;

#[derive(Debug, Clone, Copy)]
pub enum Origin {
    File(BlockFile),
    Generated,
    /// The code behind eaves's markers, which is not the program's work.
    Markers,
    /// A file with restartable sequences, which the kernel recognises only at their own addresses.
    Immovable,
}

/// The files of all processes, by their paths. A file that cannot be moved has no id.
#[derive(Default)]
pub struct Modules(Mutex<HashMap<Vec<u8>, Option<u64>>>);

impl Modules {
    pub fn origin(
        &self,
        shared_profile: SharedProfile<'_>,
        mappings: &[Mapping],
        code: &Mapping,
    ) -> Origin {
        let Some(path) = eaves_tracee::maps::file_name(&code.name) else {
            return Origin::Generated;
        };
        if is_marker_runtime(path) {
            return Origin::Markers;
        }
        let mut ids = self.0.lock().expect("no thread panics with this lock");
        let id = *ids.entry(path.to_vec()).or_insert_with(|| {
            let is_movable = !has_restartable_sequences(Path::new(OsStr::from_bytes(path)));
            is_movable.then(|| shared_profile.add_module(path))?
        });
        let before = &mappings[..mappings.partition_point(|it| it.range.start <= code.range.start)];
        let first = before.iter().rfind(|it| it.offset == 0 && it.name == code.name);
        // A runtime may map a part of its own code a second time.
        let is_usual =
            |it: &&Mapping| code.range.start - it.range.start < code.offset + MAX_SEGMENT_GAP;
        let start = first
            .filter(is_usual)
            .map_or(code.range.start.wrapping_sub(code.offset), |it| it.range.start);
        id.map_or(Origin::Immovable, |id| {
            Origin::File(BlockFile { id, start, is_thread_runtime: is_thread_runtime(path) })
        })
    }
}

/// Linkers align segments to at most 2 MiB, so an address exceeds its offset in the file by little.
const MAX_SEGMENT_GAP: u64 = 8 << 20;

fn has_restartable_sequences(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    let contents = object::ReadCache::new(file);
    object::File::parse(&contents).is_ok_and(|file| {
        ["__rseq_cs", "__rseq_table"].into_iter().any(|name| file.section_by_name(name).is_some())
    })
}
