//! Reads one executable or library. Addresses are the virtual addresses in its headers, as `objdump` shows them.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use eaves_profile::SourceLocation;
use object::Object;
use rangemap::RangeMap;

use crate::debug_file;
use crate::elf::Elf;
use crate::functions::{Function, Functions};
use crate::generated::GeneratedFunction;
use crate::source::{self, SourceSpan};
use crate::units::CompileUnit;

/// An ELF file, or all generated code. A file that cannot be read has no functions.
#[derive(Default)]
pub struct Image {
    pub elf: Elf,
    functions: Functions,
    debug_path: PathBuf,
    lines: OnceCell<Option<addr2line::Loader>>,
    units: OnceCell<RangeMap<u64, Arc<CompileUnit>>>,
    declarations: OnceCell<HashMap<u64, SourceLocation>>,
    generated_lines: RangeMap<u64, SourceLocation>,
}

impl Image {
    pub fn open(path: &Path) -> Self {
        let (elf, mut functions) = (Elf::open(path), Functions::default());
        let debug_path = elf.parse(|file| {
            functions.add_symbols(file);
            let has_lines = file.section_by_name(".debug_info").is_some();
            let debug = if has_lines { None } else { debug_file::find(path, file) };
            if let Some(Ok(debug)) = debug.as_ref().map(|it| object::File::parse(&it.bytes[..])) {
                functions.add_symbols(&debug);
            }
            functions.add_unwind_entries(file);
            Some(debug.map_or(path.to_owned(), |debug| debug.path))
        });
        Self { elf, functions, debug_path: debug_path.unwrap_or_default(), ..Self::default() }
    }

    /// Describes generated code. Where functions overlap, the memory was reused, and the later one counts.
    pub fn of_generated(generated: &[GeneratedFunction]) -> Self {
        let mut image = Self::default();
        let by_address: RangeMap<u64, usize> =
            generated.iter().map(|it| it.addresses.clone()).zip(0..).collect();
        for (range, index) in by_address {
            let GeneratedFunction { name, lines, .. } = &generated[index];
            for (start, line) in lines.iter().filter(|(start, _)| range.contains(start)) {
                image.generated_lines.insert(*start..range.end, line.clone());
            }
            image.functions.add(range, name.clone());
        }
        image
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
        if let Some(line) = self.generated_lines.get(&address) {
            return vec![line.clone()];
        }
        self.frames_with_columns(address).into_iter().map(|(frame, _)| frame).collect()
    }

    pub fn frames_with_columns(&self, address: u64) -> Vec<(SourceLocation, Option<u32>)> {
        let lines = self.lines.get_or_init(|| addr2line::Loader::new(&self.debug_path).ok());
        lines.as_ref().map_or_else(Vec::new, |lines| source::frames(lines, address))
    }

    /// The declaration of the variable that starts at an address, with its name in place of a function's.
    pub fn declaration(&self, address: u64) -> Option<&SourceLocation> {
        let read = || Elf::open(&self.debug_path).parse(|file| crate::variables::read(file).ok());
        self.declarations.get_or_init(|| read().unwrap_or_default()).get(&address)
    }

    /// How the code at an address was compiled.
    pub fn unit(&self, address: u64) -> Option<&CompileUnit> {
        let read = || Elf::open(&self.debug_path).parse(|file| crate::units::read(file).ok());
        self.units.get_or_init(|| read().unwrap_or_default()).get(&address).map(Arc::as_ref)
    }

    /// Finds the source of some instructions. `anchor` is the instruction whose line identifies them.
    pub fn source_span(&self, instructions: &[u64], anchor: u64) -> Option<SourceSpan> {
        let stacks: Vec<_> = instructions.iter().map(|&address| self.frames(address)).collect();
        SourceSpan::of(&stacks, &self.frames(anchor))
    }
}
