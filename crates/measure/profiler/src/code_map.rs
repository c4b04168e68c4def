//! The profile's tables of functions and code while they are built, and the ELF files behind them.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use eaves_binary::Image;
use eaves_profile::{Code, CodeKind, Function, Module};
use eaves_shared_profile::Flow;

/// The indices of the two entries of [`CodeMap::code`] that every profile has.
pub const WAITING: usize = 0;
pub const GENERATED: usize = 1;
/// The index of the module and of the function that hold all generated code.
pub const GENERATED_MODULE: usize = 0;
pub const GENERATED_FUNCTION: usize = 0;

pub struct CodeMap {
    pub functions: Vec<Function>,
    pub code: Vec<Code>,
    pub binaries: Binaries,
    /// The index of each function, by its module and start address.
    function_indices: HashMap<(usize, u64), usize>,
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
    /// The executions of the basic blocks that begin with it.
    pub block_executions: f64,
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
    pub fn new() -> Self {
        let mut map = Self {
            functions: Vec::new(),
            code: Vec::new(),
            binaries: Binaries::default(),
            function_indices: HashMap::new(),
            outside_loops: HashMap::new(),
        };
        map.add_code(Code::new(CodeKind::Waiting), None);
        map.add_code(
            Code { function: Some(GENERATED_FUNCTION), ..Code::new(CodeKind::Generated) },
            None,
        );
        let (path, image) = (Module::GENERATED.into(), Image::default());
        map.binaries.files.push(Binary { path, image, instructions: BTreeMap::new() });
        map.function(GENERATED_MODULE, 0);
        map.functions[GENERATED_FUNCTION].symbol = Some("(generated code)".into());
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

    /// Returns the index of the function that starts at an address, and adds it if it is new.
    pub fn function(&mut self, module: usize, address: u64) -> usize {
        *self.function_indices.entry((module, address)).or_insert_with(|| {
            let symbol = self.binaries.files[module].image.function(address).name;
            self.functions.push(Function { module, address, symbol, ..Function::default() });
            self.functions.len() - 1
        })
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
