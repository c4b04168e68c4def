//! Reads and writes the memory of one address space, and lists what is mapped in it.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use eaves_sys::os::Task;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use crate::maps::{Line, file_name, lines};

pub const PAGE_BYTES: u64 = 4096;
/// The most pieces that one system call transfers.
const MAX_PIECES: usize = 1024;

/// It stays with the address space that it was opened for, so nothing is ever written into another program.
pub struct Memory {
    contents: File,
    pages: File,
    maps: File,
}

#[derive(Debug, Clone)]
pub struct Mapping {
    pub range: Range<u64>,
    pub is_writable: bool,
    pub is_executable: bool,
    pub is_private: bool,
    pub offset: u64,
    pub name: Vec<u8>,
}

impl Mapping {
    /// Whether it holds the code of an executable or a library, which stays where it is.
    pub fn is_file(&self) -> bool {
        file_name(&self.name).is_some()
    }
}

impl Memory {
    pub fn open(Task { pid, tid }: Task) -> io::Result<Self> {
        let path = |name| format!("/proc/{pid}/task/{tid}/{name}");
        Ok(Self {
            contents: fs::OpenOptions::new().read(true).write(true).open(path("mem"))?,
            pages: File::open(path("pagemap"))?,
            maps: File::open(format!("/proc/{pid}/maps"))?,
        })
    }

    /// Returns as many bytes as are mapped.
    pub fn read(&self, address: u64, bytes: usize) -> Vec<u8> {
        let mut contents = vec![0; bytes];
        let read = self.contents.read_at(&mut contents, address).unwrap_or(0);
        contents.truncate(read);
        contents
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(self.read(address, size_of::<u64>()).try_into().ok()?))
    }

    /// Writes even where the program may not, as a debugger does.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Option<()> {
        self.contents.write_all_at(bytes, address).ok()
    }

    /// Returns the addresses of the pages in a range that have been touched, or `None` if the address
    /// space is gone.
    pub fn touched_pages(&self, range: Range<u64>) -> Option<Vec<u64>> {
        const PRESENT_OR_SWAPPED: u64 = 3 << 62;
        let pages = range.clone().step_by(PAGE_BYTES as usize);
        let mut entries = vec![0; size_of::<u64>() * pages.clone().count()];
        self.pages.read_exact_at(&mut entries, range.start / PAGE_BYTES * 8).ok()?;
        let entries = entries.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
        let touched = pages.zip(entries).filter(|(_, entry)| entry & PRESENT_OR_SWAPPED != 0);
        Some(touched.map(|(page, _)| page).collect())
    }

    /// The mappings, in the order of their addresses. There are none once the address space is gone.
    pub fn mappings(&self) -> Vec<Mapping> {
        let (mut text, mut chunk) = (Vec::new(), [0; 1 << 14]);
        while let Ok(bytes @ 1..) = self.maps.read_at(&mut chunk, text.len() as u64) {
            text.extend_from_slice(&chunk[..bytes]);
        }
        let mapping = |Line { range, access, offset, name }| Mapping {
            range,
            is_writable: access.contains(&b'w'),
            is_executable: access.contains(&b'x'),
            is_private: access.contains(&b'p'),
            offset,
            name: name.to_vec(),
        };
        lines(&text).map(mapping).collect()
    }
}

pub fn mapping_at(mappings: &[Mapping], address: u64) -> Option<&Mapping> {
    let index = mappings.partition_point(|mapping| mapping.range.end <= address);
    mappings.get(index).filter(|mapping| mapping.range.contains(&address))
}

fn as_bytes(words: &mut [u64]) -> &mut [u8] {
    // SAFETY: the bytes are those of the words, and any bytes make valid words.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size_of_val(words)) }
}

/// Copies words from the memory of a stopped thread. This is faster than [`Memory::read`].
pub fn read_stopped(tid: u32, address: u64, words: &mut [u64]) -> Option<()> {
    let from = RemoteIoVec { base: address as usize, len: size_of_val(words) };
    let to = IoSliceMut::new(as_bytes(words));
    (process_vm_readv(Pid::from_raw(tid as i32), &mut [to], &[from]).ok()? == from.len)
        .then_some(())
}

/// Writes values of `N` bytes to their addresses in the memory of a stopped thread, in order.
pub fn write_stopped<const N: usize>(tid: u32, values: &[(u64, [u8; N])]) -> Option<()> {
    values.chunks(MAX_PIECES).try_for_each(|values| {
        let from: Vec<_> = values.iter().map(|(_, bytes)| IoSlice::new(bytes)).collect();
        let to: Vec<_> =
            values.iter().map(|&(at, _)| RemoteIoVec { base: at as usize, len: N }).collect();
        let written = process_vm_writev(Pid::from_raw(tid as i32), &from, &to).ok()?;
        (written == N * values.len()).then_some(())
    })
}
