//! Reads one executable or library. Addresses are the virtual addresses in its headers, as `objdump` shows them.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use eaves_profile::SourceLocation;
use object::{Object, ObjectSegment};

use crate::debug_file::{self, read_regular};
use crate::functions::{Function, Functions};
use crate::source::{self, SourceSpan};

const PAGE_BYTES: u64 = 4096;

/// An ELF file. If it cannot be read, it has no functions, and its addresses equal its offsets.
#[derive(Default)]
pub struct Image {
    segments: Vec<Segment>,
    functions: Functions,
    debug_path: PathBuf,
    lines: OnceCell<Option<addr2line::Loader>>,
}

struct Segment {
    /// Where it starts in the file.
    offset: u64,
    /// Its length in the file.
    bytes: u64,
    address: u64,
}

impl Image {
    pub fn open(path: &Path) -> Self {
        let bytes = read_regular(path).unwrap_or_default();
        let Ok(file) = object::File::parse(&bytes[..]) else { return Self::default() };
        let mut functions = Functions::default();
        functions.add_symbols(&file);
        let has_lines = file.section_by_name(".debug_info").is_some();
        let debug = if has_lines { None } else { debug_file::find(path, &file) };
        if let Some(Ok(debug)) = debug.as_ref().map(|debug| object::File::parse(&debug.bytes[..])) {
            functions.add_symbols(&debug);
        }
        functions.add_unwind_entries(&file);
        let segments = file.segments().map(|segment| {
            let (offset, bytes) = segment.file_range();
            Segment { offset, bytes, address: segment.address() }
        });
        let debug_path = debug.map_or(path.to_owned(), |debug| debug.path);
        Self { segments: segments.collect(), functions, debug_path, lines: OnceCell::new() }
    }

    /// The address of the page on which its first segment begins.
    pub fn start(&self) -> u64 {
        self.segments.iter().map(|segment| segment.address & !(PAGE_BYTES - 1)).min().unwrap_or(0)
    }

    pub fn address_of_offset(&self, offset: u64) -> u64 {
        let segment = self
            .segments
            .iter()
            .find(|segment| offset.wrapping_sub(segment.offset) < segment.bytes);
        segment.map_or(offset, |segment| segment.address.wrapping_add(offset - segment.offset))
    }

    /// The start of the function that contains an address. Unlike [`Self::function`], it demangles nothing.
    pub fn function_start(&self, address: u64) -> u64 {
        self.functions.start_of(address)
    }

    pub fn function(&self, address: u64) -> Function {
        self.functions.containing(address)
    }

    /// The inline stack at an address: the compiled function, followed by those inlined into it. It is
    /// empty without debugging information.
    pub fn frames(&self, address: u64) -> Vec<SourceLocation> {
        let lines = self.lines.get_or_init(|| addr2line::Loader::new(&self.debug_path).ok());
        lines.as_ref().map_or_else(Vec::new, |lines| source::frames(lines, address))
    }

    /// Finds the source of some instructions. `anchor` is the instruction whose line identifies them.
    pub fn source_span(&self, instructions: &[u64], anchor: u64) -> Option<SourceSpan> {
        let stacks: Vec<_> = instructions.iter().map(|&address| self.frames(address)).collect();
        SourceSpan::of(&stacks, &self.frames(anchor))
    }
}
