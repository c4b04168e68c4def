//! One executable or library. Addresses are those of its own headers, as `objdump` shows them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSegment};

use crate::functions::Functions;
use crate::source::{self, Frame, Passage};
use crate::{Function, debug_file};

const PAGE_BYTES: u64 = 4096;

/// Of a file that cannot be read nothing is known, and its addresses are its offsets.
#[derive(Default)]
pub struct Image {
    /// The offset in the file, the length there, and the address.
    segments: Vec<[u64; 3]>,
    functions: Functions,
    debug_path: PathBuf,
    lines: OnceCell<Option<addr2line::Loader>>,
}

/// Not a device or a pipe, which might never end.
pub(crate) fn read_regular(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| std::fs::read(path).ok())?
}

impl Image {
    pub fn open(path: &Path) -> Self {
        let bytes = read_regular(path).unwrap_or_default();
        let Ok(file) = object::File::parse(&bytes[..]) else { return Self::default() };
        let mut functions = Functions::default();
        functions.add_symbols(&file);
        let has_lines = file.section_by_name(".debug_info").is_some();
        let debug = if has_lines { None } else { debug_file::find(path, &file) };
        if let Some(Ok(debug)) = debug.as_ref().map(|(_, bytes)| object::File::parse(&bytes[..])) {
            functions.add_symbols(&debug);
        }
        functions.add_unwinding_entries(&file);
        let segments = file.segments().map(|segment| {
            let (offset, bytes) = segment.file_range();
            [offset, bytes, segment.address()]
        });
        let debug_path = debug.map_or(path.to_owned(), |(path, _)| path);
        Self { segments: segments.collect(), functions, debug_path, lines: OnceCell::new() }
    }

    /// The address of the page on which its first segment begins.
    pub fn start(&self) -> u64 {
        self.segments.iter().map(|&[.., address]| address & !(PAGE_BYTES - 1)).min().unwrap_or(0)
    }

    pub fn address_of_offset(&self, offset: u64) -> u64 {
        let segment =
            self.segments.iter().find(|&&[start, bytes, _]| offset.wrapping_sub(start) < bytes);
        segment.map_or(offset, |&[start, _, address]| address.wrapping_add(offset - start))
    }

    /// Quicker than [`Self::function`].
    pub fn function_start(&self, address: u64) -> u64 {
        self.functions.start_of(address)
    }

    pub fn function(&self, address: u64) -> Function {
        self.functions.holding(address)
    }

    /// The function that was compiled first, and then those that were inlined into it. Empty
    /// without debugging information.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let lines = self.lines.get_or_init(|| addr2line::Loader::new(&self.debug_path).ok());
        lines.as_ref().map_or_else(Vec::new, |lines| source::frames(lines, address))
    }

    /// Where in the source some instructions come from. `anchor` is the one whose line names them.
    pub fn passage(&self, instructions: &[u64], anchor: u64) -> Option<Passage> {
        let stacks: Vec<_> = instructions.iter().map(|&address| self.frames(address)).collect();
        Passage::of(&stacks, &self.frames(anchor))
    }
}
