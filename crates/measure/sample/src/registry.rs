//! Copies the objects that a JIT compiler registers for debuggers, as LLVM does for Numba. They exist only
//! in the process's memory. GDB's manual describes the list under "JIT Compilation Interface".

use std::collections::{HashMap, HashSet};

use eaves_binary::Elf;
use eaves_binary::generated::{GeneratedFunction, parse_object};

use crate::memory::RemoteMemory;
use crate::stacks::Space;

const DESCRIPTOR: &str = "__jit_debug_descriptor";
const INTERVAL_SECONDS: f64 = 0.02;
const MAX_OBJECTS: usize = 1 << 16;
const MAX_OBJECT_BYTES: u64 = 64 << 20;
/// The offsets of the descriptor's first entry, and of an entry's fields.
const FIRST_ENTRY: u64 = 16;
const NEXT_ENTRY: u64 = 0;
const OBJECT: u64 = 16;
const OBJECT_BYTES: u64 = 24;

#[derive(Default)]
pub struct Registry {
    pub functions: Vec<GeneratedFunction>,
    /// The descriptor's address in each file that has been looked at.
    descriptors: HashMap<usize, Option<(Elf, u64)>>,
    /// The objects that were read, by process, address and size.
    objects: HashSet<(u32, u64, u64)>,
    last_read: HashMap<u32, f64>,
}

impl Registry {
    /// Reads what is new in a process that has been seen in generated code.
    pub fn update(&mut self, pid: u32, time: f64, Space { maps, files }: Space<'_>) {
        if self.last_read.get(&pid).is_some_and(|last| time < last + INTERVAL_SECONDS) {
            return;
        }
        self.last_read.insert(pid, time);
        let mut memory = RemoteMemory::of(pid);
        for (address, file, offset) in maps.of_files() {
            let look_up = || {
                let (path, elf) = (&files.paths[file], Elf::open(&files.paths[file]));
                let has_llvm = path.to_string_lossy().to_lowercase().contains("llvm");
                elf.symbol(DESCRIPTOR, has_llvm).map(|descriptor| (elf, descriptor))
            };
            if let Some((elf, descriptor)) = self.descriptors.entry(file).or_insert_with(look_up) {
                let descriptor =
                    descriptor.wrapping_add(address.wrapping_sub(elf.address_of_offset(offset)));
                self.read_list(pid, descriptor, &mut memory);
            }
        }
    }

    /// New entries are at the front of the list.
    fn read_list(&mut self, pid: u32, descriptor: u64, memory: &mut RemoteMemory) -> Option<()> {
        let mut entry = memory.field(descriptor, FIRST_ENTRY)?;
        while self.objects.len() < MAX_OBJECTS {
            let (object, bytes) =
                (memory.field(entry, OBJECT)?, memory.field(entry, OBJECT_BYTES)?);
            (bytes <= MAX_OBJECT_BYTES && self.objects.insert((pid, object, bytes)))
                .then_some(())?;
            self.functions.extend(parse_object(&memory.bytes(object, bytes as usize)?));
            entry = memory.field(entry, NEXT_ENTRY)?;
        }
        None
    }
}
