//! Opens ELF files, and reads the bytes at their addresses.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

const PAGE_BYTES: u64 = 4096;

/// The layout of an ELF file. If it cannot be read, its addresses equal its offsets.
#[derive(Default)]
pub struct Elf {
    path: PathBuf,
    segments: Vec<Segment>,
}

struct Segment {
    /// Where it starts in the file.
    offset: u64,
    /// Its length in the file.
    bytes: u64,
    address: u64,
}

pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// Maps a regular file. A device or a pipe is refused, because it might never end.
pub(crate) fn map(path: &Path) -> Option<Mmap> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: The mapping is only read, and callers drop it at once, so the file has no time to change.
    unsafe { Mmap::map(&file) }.ok()
}

impl Elf {
    pub fn open(path: &Path) -> Self {
        let unread = Self { path: path.into(), segments: Vec::new() };
        let segments = unread.parse(|file| {
            let segment = |segment: object::Segment<'_, '_>| {
                let (offset, bytes) = segment.file_range();
                Segment { offset, bytes, address: segment.address() }
            };
            Some(file.segments().map(segment).collect())
        });
        Self { segments: segments.unwrap_or_default(), ..unread }
    }

    pub(crate) fn parse<T>(&self, read: impl FnOnce(&object::File<'_>) -> Option<T>) -> Option<T> {
        read(&object::File::parse(&map(&self.path)?[..]).ok()?)
    }

    /// The address of the page on which its first segment begins.
    pub fn start(&self) -> u64 {
        self.segments.iter().map(|segment| segment.address & !(PAGE_BYTES - 1)).min().unwrap_or(0)
    }

    pub fn address_of_offset(&self, offset: u64) -> u64 {
        let segment = self.segments.iter().find(|it| offset.wrapping_sub(it.offset) < it.bytes);
        segment.map_or(offset, |segment| segment.address.wrapping_add(offset - segment.offset))
    }

    /// Returns as many of the bytes as the file has.
    pub fn read(&self, address: u64, bytes: usize) -> Vec<u8> {
        let mut contents = vec![0; bytes];
        let segment = self.segments.iter().find(|it| address.wrapping_sub(it.address) < it.bytes);
        let read = segment.and_then(|segment| {
            let offset = segment.offset.wrapping_add(address - segment.address);
            File::open(&self.path).ok()?.read_at(&mut contents, offset).ok()
        });
        contents.truncate(read.unwrap_or(0));
        contents
    }

    pub fn section(&self, name: &str) -> Option<Section> {
        self.parse(|file| {
            let section = file.section_by_name(name)?;
            Some(Section { address: section.address(), bytes: section.data().ok()?.to_vec() })
        })
    }

    /// The address, the name and the size of each function that has a symbol.
    pub fn function_symbols(&self) -> Vec<(u64, Vec<u8>, u64)> {
        let list = |file: &object::File<'_>| {
            let functions = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
            Some(
                functions
                    .filter_map(|it| Some((it.address(), it.name_bytes().ok()?.into(), it.size())))
                    .collect(),
            )
        };
        self.parse(list).unwrap_or_default()
    }

    /// The symbols that it takes from libraries.
    pub fn imports(&self) -> Vec<String> {
        let names = |file: &object::File<'_>| {
            let undefined = file.dynamic_symbols().filter(|it| it.is_undefined());
            Some(undefined.filter_map(|it| Some(it.name().ok()?.into())).collect())
        };
        self.parse(names).unwrap_or_default()
    }

    /// The addresses of its variables, in order.
    pub fn variables(&self) -> Vec<Range<u64>> {
        let found = self.parse(|file| {
            let all = file.symbols().chain(file.dynamic_symbols());
            let data = all.filter(|it| it.kind() == SymbolKind::Data && it.size() != 0);
            Some(Vec::from_iter(
                data.map(|it| it.address()..it.address().saturating_add(it.size())),
            ))
        });
        let mut variables = found.unwrap_or_default();
        variables.sort_unstable_by_key(|it| (it.start, it.end));
        variables
    }

    /// The demangled name of the variable that contains an address.
    pub fn variable_at(&self, address: u64) -> Option<String> {
        self.parse(|file| {
            let mut all = file.symbols().chain(file.dynamic_symbols());
            let found = all.find(|it| {
                it.kind() == SymbolKind::Data && address.wrapping_sub(it.address()) < it.size()
            })?;
            Some(crate::names::demangle(found.name().ok()?))
        })
    }

    /// The address of a symbol. Local symbols are many, so searching them is optional.
    pub fn symbol(&self, name: &str, with_local: bool) -> Option<u64> {
        self.parse(|file| {
            let mut all = file.dynamic_symbols().chain(file.symbols().take_while(|_| with_local));
            let found = all.find(|it| !it.is_undefined() && it.name_bytes() == Ok(name.as_bytes()));
            Some(found?.address())
        })
    }
}
