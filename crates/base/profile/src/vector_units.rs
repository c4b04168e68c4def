//! Tells from its mnemonic which unit a vector instruction of x86-64 needs.

use crate::snippets::{Execution, FIRST_VECTOR, Instruction};

/// The starts of the names of vector instructions, without their `v`. The first match counts.
const VECTOR_NAMES: [(Execution, &[&str]); 3] = [
    (
        Execution::Permute,
        &[
            "perm2", "permp", "permd", "permq", "permi2", "permt2", "extractf", "extracti",
            "pextr", "pinsr", "pmovmsk", "movmsk", "ptest", "testp", "compress", "expand", "align",
        ],
    ),
    (
        Execution::Shuffle,
        &[
            "shuf",
            "pshuf",
            "unpck",
            "punpck",
            "perm",
            "insert",
            "extract",
            "broadcast",
            "pbroadcast",
            "palign",
            "pack",
            "movddup",
            "movh",
            "movl",
            "movsh",
            "movsl",
            "pmov",
            "psll",
            "psrl",
            "psra",
        ],
    ),
    (
        Execution::Convert,
        &[
            "cvt", "comis", "ucomis", "round", "rndscale", "rcp", "rsqrt", "pmul", "pmadd",
            "pclmul", "aes",
        ],
    ),
];

impl Instruction {
    /// Its work, if it uses vectors but does no floating-point arithmetic.
    pub fn vector_execution(&self, mnemonic: &str, has_memory: bool) -> Execution {
        let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
        let vector_inputs = (self.reads >> FIRST_VECTOR).count_ones();
        let copies =
            name.starts_with("mov") || name.contains("broadcast") || name.starts_with("kmov");
        let crosses_files =
            (self.reads & !self.address_registers | self.writes) & ((1 << FIRST_VECTOR) - 1) != 0;
        let named =
            VECTOR_NAMES.iter().find(|(_, starts)| starts.iter().any(|it| name.starts_with(it)));
        match named.map(|&(execution, _)| execution) {
            _ if has_memory && copies && (vector_inputs == 0 || self.stores != 0) => {
                Execution::None
            }
            Some(Execution::Convert) => Execution::Convert,
            _ if crosses_files => Execution::Permute,
            _ if has_memory && (name.starts_with("insertf") || name.starts_with("inserti")) => {
                Execution::VectorLogic
            }
            Some(execution) => execution,
            None if self.reads == 0 || copies && vector_inputs == 1 => Execution::None,
            None => Execution::VectorLogic,
        }
    }
}
