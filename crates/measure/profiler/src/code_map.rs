//! The profile's tables of functions and code while they are built, and the ELF files behind them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use eaves_binary::Image;
use eaves_binary::generated::GeneratedFunction;
use eaves_profile::{Code, CodeKind, Function, Module, SourceLocation};
use eaves_sample::Location;
use eaves_shared_profile::Flow;

/// The indices of the two entries of [`CodeMap::code`] that every profile has.
pub const WAITING: usize = 0;
pub const GENERATED: usize = 1;
/// The index of the module and of the function that hold the generated code without a name.
pub const GENERATED_MODULE: usize = 0;
pub const GENERATED_FUNCTION: usize = 0;

pub struct CodeMap {
    pub functions: Vec<Function>,
    pub code: Vec<Code>,
    pub binaries: Binaries,
    /// The index of each function, by its module and start address.
    function_indices: HashMap<(usize, u64), usize>,
    /// The same for generated functions, whose compiled versions count as one.
    generated_indices: HashMap<(String, Option<SourceLocation>), usize>,
    /// The module of each file that the samples have.
    sampled_modules: HashMap<usize, usize>,
    /// The index of each function's code outside loops, by the function's index.
    outside_loops: HashMap<usize, usize>,
}

/// What is needed to find source locations, and is not part of the profile.
#[derive(Default)]
pub struct Binaries {
    /// The files, in the order of the profile's modules.
    pub files: Vec<Binary>,
    /// The addresses of each entry of the profile's code.
    pub addresses: Vec<Addresses>,
}

pub struct Binary {
    pub path: PathBuf,
    pub image: Image,
    /// The instructions that the instrumented run executed, by address.
    pub instructions: BTreeMap<u64, Instruction>,
}

pub struct Instruction {
    pub bytes: u8,
    pub flow: Flow,
    /// The address that it jumps to, if its flow is a branch or a direct jump.
    pub target: u64,
    /// The index of the code that it belongs to.
    pub code: usize,
    /// What it did while it was traced.
    pub executions: f64,
    pub flops: f64,
    pub l1_misses: f64,
}

#[derive(Default)]
pub struct Addresses {
    /// The address of a loop's backward branch.
    pub latch: Option<u64>,
    /// The instructions that the instrumented run executed.
    pub executed: Vec<u64>,
    /// The sampled CPU time of each instruction.
    pub sampled_seconds: BTreeMap<u64, f64>,
}

impl Binaries {
    pub fn modules(&self) -> Vec<Module> {
        self.files.iter().map(|file| Module { path: file.path.to_string_lossy().into() }).collect()
    }
}

impl CodeMap {
    pub fn new(generated: &[GeneratedFunction]) -> Self {
        let mut map = Self {
            functions: Vec::new(),
            code: Vec::new(),
            binaries: Binaries::default(),
            function_indices: HashMap::new(),
            generated_indices: HashMap::new(),
            sampled_modules: HashMap::new(),
            outside_loops: HashMap::new(),
        };
        map.add_code(Code::new(CodeKind::Waiting), None);
        map.add_code(
            Code { function: Some(GENERATED_FUNCTION), ..Code::new(CodeKind::Generated) },
            None,
        );
        let (path, image) = (Module::GENERATED.into(), Image::of_generated(generated));
        map.binaries.files.push(Binary { path, image, instructions: BTreeMap::new() });
        map.functions
            .push(Function { symbol: Some("(generated code)".into()), ..Function::default() });
        map.outside_loops.insert(GENERATED_FUNCTION, GENERATED);
        map
    }

    /// Adds code, and returns its index.
    pub fn add_code(&mut self, code: Code, latch: Option<u64>) -> usize {
        self.code.push(code);
        self.binaries.addresses.push(Addresses { latch, ..Addresses::default() });
        self.code.len() - 1
    }

    /// Returns the index of a module, and opens its file if it is new.
    pub fn module(&mut self, path: &Path) -> usize {
        // The kernel and the engine may reach one file through different links.
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let files = &mut self.binaries.files;
        files.iter().position(|known| known.path == path).unwrap_or_else(|| {
            files.push(Binary { image: Image::open(&path), path, instructions: BTreeMap::new() });
            files.len() - 1
        })
    }

    /// Returns the index of the function that contains an address, and adds it if it is new.
    pub fn function_at(&mut self, module: usize, address: u64) -> usize {
        let image = &self.binaries.files[module].image;
        let address = image.function_start(address);
        *self.function_indices.entry((module, address)).or_insert_with(|| {
            let (symbol, next) = (image.function(address).name, self.functions.len());
            let index = match &symbol {
                _ if module != GENERATED_MODULE => next,
                Some(name) => *self
                    .generated_indices
                    .entry((name.clone(), image.frames(address).pop()))
                    .or_insert(next),
                None => GENERATED_FUNCTION,
            };
            self.functions.extend((index == next).then(|| Function {
                module,
                address,
                symbol,
                ..Function::default()
            }));
            index
        })
    }

    /// The module of a sampled location, and its address there. `files` are those of the samples.
    pub fn place(&mut self, location: Location, files: &[PathBuf]) -> (usize, u64) {
        let (file, offset) = match location {
            Location::InFile { file, offset } => (file, offset),
            Location::Generated { address } => return (GENERATED_MODULE, address),
        };
        let module =
            self.sampled_modules.get(&file).copied().unwrap_or_else(|| self.module(&files[file]));
        self.sampled_modules.insert(file, module);
        (module, self.binaries.files[module].image.elf.address_of_offset(offset))
    }

    /// The code of the traced instruction that contains an address.
    pub fn code_at(&self, module: usize, address: u64) -> Option<usize> {
        let (start, instruction) =
            self.binaries.files[module].instructions.range(..=address).next_back()?;
        (address - start < instruction.bytes.into()).then_some(instruction.code)
    }

    /// Returns the index of a function's code outside loops, and adds it if it is new.
    pub fn outside_loops(&mut self, function: usize) -> usize {
        if let Some(&known) = self.outside_loops.get(&function) {
            return known;
        }
        let Function { address, ref symbol, .. } = self.functions[function];
        let index = match symbol.as_deref() {
            Some("sched_yield" | "__sched_yield") => WAITING,
            _ => {
                let code = Code::new(CodeKind::OutsideLoops);
                self.add_code(Code { function: Some(function), address, ..code }, None)
            }
        };
        self.outside_loops.insert(function, index);
        index
    }
}
