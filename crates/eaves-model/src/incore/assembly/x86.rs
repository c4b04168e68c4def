//! What an x86-64 instruction in AT&T syntax reads and writes.

use super::linear::Linear;
use super::{Flow, Instruction};

/// One name for `%xmm3` and `%ymm3`, and one for `%eax` and `%rax`.
fn register(text: &str) -> Option<String> {
    let name = text.trim().strip_prefix('%')?.split(['{', ' ']).next()?;
    Some(match name.as_bytes() {
        [b'x' | b'y' | b'z', b'm', b'm', ..] => format!("v{}", &name[3..]),
        [b'r', b'0'..=b'9', ..] => name.trim_end_matches(['d', 'w', 'b']).to_owned(),
        [b'r' | b'e', _, _] => name[1..].to_owned(),
        [letter @ b'a'..=b'd', b'l' | b'h'] => format!("{}x", char::from(*letter)),
        _ => name.trim_end_matches('l').to_owned(),
    })
}

/// A register, or a slot on the stack or among the globals, which serves as one.
fn holder(text: &str) -> Option<String> {
    register(text).or_else(|| {
        ["(%rsp)", "(%rip)"].iter().any(|end| text.ends_with(end)).then(|| text.to_owned())
    })
}

/// Of `8(%rax,%rcx,4)`. A symbol's own address makes no difference here.
fn address(text: &str) -> Option<Linear> {
    let (displacement, within) = text.split_once('(')?;
    let mut parts = within.split(')').next()?.split(',');
    let [base, index] = [(); 2].map(|()| {
        parts.next().and_then(register).map_or(Linear::default(), |name| Linear::register(&name))
    });
    let scale = parts.next().and_then(|scale| scale.trim().parse().ok()).unwrap_or(1);
    Some(Linear::constant(displacement.parse().unwrap_or(0)).plus(&base, 1).plus(&index, scale))
}

/// The bytes of its operand in memory.
fn width(mnemonic: &str, operands: &[&str]) -> i64 {
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let vector = [("%zmm", 64), ("%ymm", 32), ("%xmm", 16)]
        .into_iter()
        .find(|(kind, _)| operands.iter().any(|it| it.starts_with(kind)));
    match (vector, name.as_bytes().last()) {
        (Some(_), _) if has(&["128", "32x4", "64x2"]) => 16,
        (Some(_), _) if has(&["32x8", "64x4"]) => 32,
        (Some(_), _)
            if name.ends_with("ss") && !has(&["sd2"])
                || has(&["ss2", "extractps", "insertps", "pextrd", "pinsrd"])
                || name == "movd" =>
        {
            4
        }
        (Some(_), _)
            if name.ends_with("sd") && !name.starts_with('p')
                || has(&["sd2", "movlp", "movhp", "pextrq", "pinsrq"])
                || name == "movq" =>
        {
            8
        }
        (Some((_, bytes)), _) => bytes,
        (None, Some(b'b')) => 1,
        (None, Some(b'w')) => 2,
        (None, Some(b'l')) => 4,
        (None, _) => 8,
    }
}

fn flops(mnemonic: &str, operands: &[&str]) -> i64 {
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let lanes = match name.get(name.len().saturating_sub(2)..) {
        Some("ss" | "sd") => 1,
        Some("ps") => width(mnemonic, operands) / 4,
        Some("pd") => width(mnemonic, operands) / 8,
        _ => 0,
    };
    match starts(&["fm", "fnm"]) {
        true => 2 * lanes,
        false => lanes * i64::from(starts(&["add", "sub", "mul", "div", "sqrt", "min", "max"])),
    }
}

pub fn decode(mnemonic: &str, operands: &[&str]) -> Instruction {
    let label = || operands.first().copied().unwrap_or_default().to_owned();
    let starts = |prefixes: &[&str]| {
        prefixes
            .iter()
            .any(|prefix| mnemonic.strip_prefix('v').unwrap_or(mnemonic).starts_with(prefix))
    };
    let flow = match mnemonic {
        _ if starts(&["jmp"]) => Flow::Jump(label()),
        _ if mnemonic.starts_with('j') => Flow::Branch(label()),
        _ if starts(&["call"]) => Flow::Call,
        _ if starts(&["ret"]) => Flow::Return,
        _ => Flow::Next,
    };
    let Some((&last, sources)) = operands.split_last().filter(|_| flow == Flow::Next) else {
        return Instruction { flow, ..Instruction::default() };
    };
    let only_tests = starts(&["test", "comis", "ucomis", "ptest", "prefetch", "nop"])
        || mnemonic.starts_with("cmp") && operands.len() == 2 && mnemonic.len() <= 4;
    let only_writes = match mnemonic.starts_with('v') {
        true => !starts(&["fm", "fnm", "permt2", "permi2", "pternlog"]),
        false => {
            starts(&["mov", "lea", "cvt", "sqrt", "pshuf", "pmov", "set"])
                && !starts(&["movhp", "movlp", "movlh", "movhl"])
        }
    };
    let is_zeroing = starts(&["xor", "pxor"])
        && sources.iter().all(|it| *it == operands[0])
        && (mnemonic.starts_with('v') || last == operands[0]);
    let read = if only_writes && !only_tests { sources } else { operands };
    let in_memory = |operand: &&str| operand.contains('(') && !starts(&["lea", "prefetch", "nop"]);

    let value = |operand: &str| match operand.strip_prefix('$') {
        Some(number) => number.parse().ok().map(Linear::constant),
        None => holder(operand)
            .filter(|name| !name.starts_with('v'))
            .map(|name| Linear::register(&name)),
    };
    let new_value = || match (mnemonic.strip_suffix(['q', 'l']).unwrap_or(mnemonic), sources) {
        ("mov" | "movsl", [from]) => value(from),
        ("lea", [from]) => address(from),
        ("add", [by]) => Some(value(last)?.plus(&value(by)?, 1)),
        ("sub", [by]) => Some(value(last)?.plus(&value(by)?, -1)),
        ("inc", []) => Some(value(last)?.plus(&Linear::constant(1), 1)),
        ("dec", []) => Some(value(last)?.plus(&Linear::constant(1), -1)),
        ("sal" | "shl", [bits]) => Some(
            Linear::default()
                .plus(&value(last)?, 1i64.checked_shl(bits.strip_prefix('$')?.parse().ok()?)?),
        ),
        _ => None,
    };
    let is_arithmetic = starts(&["add", "sub", "mul", "div", "min", "max", "fm", "fnm"])
        && last.contains("mm")
        && !last.contains('{');
    let unloaded = (is_arithmetic && in_memory(&operands[0]))
        .then(|| format!("{mnemonic} {last}, {}", operands[1..].join(", ")));
    let written = holder(last).filter(|_| !only_tests);
    Instruction {
        reads: read.iter().filter(|_| !is_zeroing).filter_map(|it| holder(it)).collect(),
        sets: written
            .clone()
            .filter(|name| !name.starts_with('v'))
            .zip(new_value())
            .into_iter()
            .collect(),
        unloaded,
        flops: flops(mnemonic, operands),
        writes: written.into_iter().collect(),
        address: operands
            .iter()
            .copied()
            .find(in_memory)
            .filter(|it| holder(it).is_none())
            .and_then(address),
        loaded_bytes: if read.iter().any(in_memory) { width(mnemonic, operands) } else { 0 },
        stored_bytes: if in_memory(&last) && !only_tests { width(mnemonic, operands) } else { 0 },
        ..Instruction::default()
    }
}
