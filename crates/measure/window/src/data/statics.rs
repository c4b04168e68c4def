//! Names the memory that is not a block of the heap: variables, files, and the rest.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use eaves_binary::Elf;
use eaves_tracee::maps::file_name;
use eaves_tracee::memory::Mapping;

use crate::storage::Storage;

#[derive(Default)]
pub struct Statics {
    /// For each file, the address of its first page, and those of its variables in order.
    files: HashMap<Vec<u8>, (u64, Vec<Range<u64>>)>,
}

fn path_of(mapping: &Mapping) -> Option<&Path> {
    Some(OsStr::from_bytes(file_name(&mapping.name)?).as_ref())
}

impl Statics {
    pub fn at(&mut self, mappings: &[Mapping], address: u64) -> Storage {
        let below = &mappings[..mappings.partition_point(|it| it.range.start <= address)];
        // The heap may have grown since the mappings were read.
        let own = below.last().filter(|it| it.range.contains(&address) || it.name == b"[heap]");
        let Some(own) = own else { return Storage::Other };
        self.variable(below, address).unwrap_or_else(|| match (&own.name[..], path_of(own)) {
            (b"[stack]", _) => Storage::Stacks,
            (b"[heap]", _) => Storage::Heap,
            (_, Some(path)) => Storage::File(path.into()),
            _ => Storage::Other,
        })
    }

    /// `below` ends with the address's mapping. Variables that start as zeros lie just after their file.
    fn variable(&mut self, below: &[Mapping], address: u64) -> Option<Storage> {
        let file = match below {
            [.., own] if own.is_file() => own,
            [.., file, own] if file.is_writable && file.range.end == own.range.start => file,
            _ => return None,
        };
        let (path, first) =
            (path_of(file)?, below.iter().rfind(|it| it.offset == 0 && it.name == file.name)?);
        let (start, variables) = self.files.entry(file.name.clone()).or_insert_with(|| {
            let elf = Elf::open(path);
            (elf.start(), elf.variables())
        });
        let address = (address - first.range.start).wrapping_add(*start);
        let found = variables[..variables.partition_point(|it| it.start <= address)].last()?;
        found.contains(&address).then(|| Storage::Variable(path.into(), found.clone()))
    }
}
