//! Assembles a `.ptt` kernel into a function in a shared library.
//!
//! A kernel is the body of a C function with a frame pointer, whose arguments are the length and
//! the streams. Its placeholders name registers and arguments under the x86-64 calling convention.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, bail, ensure};
use eaves_bench::Foreign;
use eaves_result::Problem;

use super::ptt::{Line, Ptt};
use crate::layout::{joined, printable};

const ENTRY: &str = "eaves_pass";
const ARGUMENTS: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
const GENERAL: [&str; 14] = [
    "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
];
const CALLEE_SAVED: [&str; 5] = ["rbx", "r12", "r13", "r14", "r15"];

/// The operand for an argument, counting from 0. Those on the stack lie above the saved frame
/// pointer and the return address.
fn argument(index: usize) -> String {
    let on_stack = || format!("[rbp+{}]", 16 + 8 * (index - ARGUMENTS.len()));
    ARGUMENTS.get(index).map_or_else(on_stack, |&register| register.into())
}

/// The operand that a word such as `GPR1` or `STR0` stands for.
fn placeholder(word: &str) -> Option<String> {
    let (kind, number) = (word.get(..3)?, word.get(3..)?.parse::<u8>().ok()?);
    let from_one = usize::from(number).checked_sub(1);
    match kind.to_ascii_uppercase().as_str() {
        "GPR" => GENERAL.get(from_one?).map(|&register| register.into()),
        "FPR" => Some(format!("xmm{}", from_one?)),
        "ARG" => Some(argument(from_one?)),
        "STR" => Some(argument(1 + usize::from(number))),
        _ => None,
    }
}

fn is_delimiter(letter: char) -> bool {
    !letter.is_ascii_alphanumeric() && letter != '_'
}

fn expanded(line: &str) -> String {
    let token = |token: &str| {
        let (word, delimiter) = token.split_at(token.trim_end_matches(is_delimiter).len());
        placeholder(word).unwrap_or(word.into()) + delimiter
    };
    line.split_inclusive(is_delimiter).map(token).collect()
}

/// The constants that kernels name, each as long as the widest vector.
fn constants() -> String {
    let table = |name: &str, kind: &str, value: fn(u32) -> u32| {
        format!(".align 64\n{name}: .{kind} {}\n", joined((0..17).map(value), ","))
    };
    [
        table("SCALAR", "double", |_| 1),
        table("SSCALAR", "single", |_| 1),
        table("ISCALAR", "int", |_| 1),
        table("OMM", "int", |lane| lane),
        table("IOMM", "int", |lane| 16 * lane),
        table("TOMM", "int", |lane| lane / 4 * 16 + lane % 4 * 2),
    ]
    .concat()
}

/// The entry point, which passes each element of an array of streams as an argument of its own.
fn entry(streams: usize) -> String {
    let in_registers = streams.min(ARGUMENTS.len() - 1);
    let padding = if (streams - in_registers) % 2 == 1 { "push rax\n" } else { "" };
    let pushes = (in_registers..streams).rev().map(|n| format!("push qword ptr [rax+{}]\n", 8 * n));
    let moves = (0..in_registers).map(|n| format!("mov {}, [rax+{}]\n", argument(1 + n), 8 * n));
    format!(
        ".global {ENTRY}\n.type {ENTRY}, @function\n{ENTRY}:\npush rbp\nmov rbp, rsp\nmov rax, rsi\n{padding}{}call eaves_kernel\nleave\nret\n",
        joined(pushes.chain(moves), "")
    )
}

/// The complete assembly source for a kernel.
pub fn text(file: &Ptt) -> String {
    let quoted = printable(&file.path.display().to_string()).replace(['\\', '"'], "_");
    // The `#line` directives make the assembler's messages name the lines of the user's file.
    let own = |lines: &[Line]| {
        let line = |Line { number, text }: &Line| {
            format!("#line {number} \"{quoted}\"\n{}\n", expanded(text))
        };
        joined(lines.iter().map(line), "")
    };
    let saves = joined(CALLEE_SAVED.map(|register| format!("push {register}\n")), "");
    let restores =
        joined(CALLEE_SAVED.iter().rev().map(|register| format!("pop {register}\n")), "");
    [
        format!(
            ".intel_syntax noprefix\n.data\n{}.text\n{}",
            constants(),
            entry(file.declared.streams)
        ),
        format!("eaves_kernel:\npush rbp\nmov rbp, rsp\n{saves}{}", own(&file.prologue)),
        format!("xor eax, eax\n.p2align 6\neaves_loop:\n{}", own(&file.body)),
        format!("add rax, {}\ncmp rax, rdi\njl eaves_loop\n", file.declared.stride),
        format!("lea rsp, [rbp-{}]\n{restores}pop rbp\nret\n", 8 * CALLEE_SAVED.len()),
        ".section .note.GNU-stack,\"\",@progbits\n".into(),
    ]
    .concat()
}

/// Compiles the assembly in a temporary directory, below `build_in` if that is given, and loads it.
pub fn build(file: &Ptt, assembly: &str, build_in: Option<&Path>) -> anyhow::Result<Foreign> {
    ensure!(
        cfg!(target_arch = "x86_64"),
        Problem::fixed(
            ".ptt kernels run on x86-64 only",
            "write it for `eaves bench`, as in 'a[i] = b[i] * s'"
        )
    );
    for Line { number, text: line } in file.prologue.iter().chain(&file.body) {
        let words = line.split('#').take(1).flat_map(|code| code.split(is_delimiter));
        let stream =
            |word: &str| word.to_ascii_uppercase().strip_prefix("STR")?.parse::<usize>().ok();
        if let Some(stream) =
            words.filter_map(stream).find(|&stream| stream >= file.declared.streams)
        {
            bail!(
                "{}:{number}: there is no STR{stream} with STREAMS {}",
                file.path.display(),
                file.declared.streams
            );
        }
    }
    let directory = match build_in {
        Some(parent) => eaves_launch::Scratch::within(parent)
            .with_context(|| format!("-f {}", parent.display()))?,
        None => eaves_launch::scratch()?,
    };
    let [source, library] = ["kernel.S", "kernel.so"].map(|name| directory.path().join(name));
    std::fs::write(&source, assembly)
        .with_context(|| format!("cannot write {}", source.display()))?;
    let compile = |compiler| {
        let mut command = Command::new(compiler);
        command
            .args(["-shared", "-fPIC", "-Wl,-z,defs", "-o"])
            .arg(&library)
            .arg(&source)
            .output()
            .ok()
    };
    let Some(output) = ["gcc", "cc", "clang", "icx", "icc"].into_iter().find_map(compile) else {
        bail!(Problem::fixed(
            "a .ptt kernel needs a C compiler, and there is none in PATH",
            "install gcc"
        ))
    };
    let messages = String::from_utf8_lossy(&output.stderr);
    let shown = joined(messages.lines().take(20).map(printable), "\n");
    ensure!(output.status.success(), "cannot assemble {}:\n{shown}", file.path.display());
    // SAFETY: the function that `entry` generates takes a length and an array of this many streams,
    // as `load` requires. It calls the user's own code, which they asked to run.
    let loaded = unsafe {
        Foreign::load(&library, ENTRY, file.declared.streams, &file.declared.element.one())
    };
    loaded.context("if that directory is mounted noexec, name another with -f")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_whole_words() {
        assert_eq!(expanded("mulpd FPR16, [str0+GPR1*8]"), "mulpd xmm15, [rsi+rax*8]");
        assert_eq!(expanded("mov GPR14,STR6 # ARG7"), "mov r15,[rbp+24] # [rbp+16]");
        assert_eq!(expanded("MYSTR0 STR0_x GPR0 GPR15 é"), "MYSTR0 STR0_x GPR0 GPR15 é");
    }
}
