//! Reads the memory of another process, a page at a time.

use std::io::IoSliceMut;

use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;
use rustc_hash::FxHashMap;

const PAGE_BYTES: u64 = 4096;

/// Each page is read once, so this must not outlive the moment that it describes.
pub struct RemoteMemory {
    tid: u32,
    pages: FxHashMap<u64, Option<Vec<u8>>>,
}

fn read(tid: u32, address: u64, bytes: usize) -> Option<Vec<u8>> {
    let (mut contents, from) = (vec![0; bytes], RemoteIoVec { base: address as usize, len: bytes });
    let to = IoSliceMut::new(&mut contents);
    (process_vm_readv(Pid::from_raw(tid as i32), &mut [to], &[from]).ok()? == bytes)
        .then_some(contents)
}

impl RemoteMemory {
    pub fn of(tid: u32) -> Self {
        Self { tid, pages: FxHashMap::default() }
    }

    pub fn bytes(&self, address: u64, bytes: usize) -> Option<Vec<u8>> {
        read(self.tid, address, bytes)
    }

    /// Reads a value that lies within one page, as any aligned value does.
    pub fn array<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        let (tid, within) = (self.tid, address % PAGE_BYTES);
        let page = self
            .pages
            .entry(address - within)
            .or_insert_with_key(|&start| read(tid, start, PAGE_BYTES as usize));
        page.as_ref()?[within as usize..].first_chunk().copied()
    }

    pub fn word(&mut self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    /// The word at an offset from a pointer, which may be null or damaged.
    pub fn field(&mut self, pointer: u64, offset: u64) -> Option<u64> {
        self.word(pointer.checked_add(offset).filter(|_| pointer != 0)?)
    }
}
