//! Decodes what an x86-64 instruction in AT&T syntax reads and writes.

use eaves_machine::Operation;
use eaves_result::Precision;

use super::instruction::{Arithmetic, ControlFlow, FLAGS, Instruction};
use super::linear::LinearForm;

/// The name that all widths of a register share: `%xmm3` and `%ymm3` have one, as do `%eax` and `%rax`.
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

/// A register, or a spill slot or global variable that serves as one.
fn register_or_slot(text: &str) -> Option<String> {
    register(text).or_else(|| {
        ["(%rsp)", "(%rip)"].iter().any(|end| text.ends_with(end)).then(|| text.to_owned())
    })
}

/// Parses an address such as `8(%rax,%rcx,4)`. A symbol's own address makes no difference here.
fn address(text: &str) -> Option<LinearForm> {
    let (displacement, within) = text.split_once('(')?;
    let mut parts = within.split(')').next()?.split(',');
    let [base, index] = [(); 2].map(|()| {
        parts
            .next()
            .and_then(register)
            .map_or(LinearForm::default(), |name| LinearForm::register(&name))
    });
    let scale = parts.next().and_then(|scale| scale.trim().parse().ok()).unwrap_or(1);
    Some(LinearForm::constant(displacement.parse().unwrap_or(0)).plus(&base, 1).plus(&index, scale))
}

/// The size of the instruction's memory operand, in bytes.
fn width(mnemonic: &str, operands: &[&str]) -> i64 {
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let vector = [("%zmm", 64), ("%ymm", 32), ("%xmm", 16)]
        .into_iter()
        .find(|(kind, _)| operands.iter().any(|it| it.starts_with(kind)));
    // In an extending move such as `movzbl`, the first size is the one in memory.
    let extended =
        name.strip_prefix("movz").or(name.strip_prefix("movs")).filter(|it| it.len() == 2);
    match (vector, extended.and_then(|it| it.bytes().next()).or(name.bytes().last())) {
        (Some((_, bytes)), _) if name.starts_with("pmovzx") || name.starts_with("pmovsx") => {
            let size = |letter| "bwdq".bytes().position(|it| it == letter).unwrap_or(0);
            let sizes: Vec<usize> = name.bytes().skip(6).map(size).collect();
            bytes >> sizes.get(1).map_or(0, |wide| wide.saturating_sub(sizes[0]))
        }
        (Some((_, 16)), _) if name == "movddup" => 8,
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

fn arithmetic(mnemonic: &str, operands: &[&str]) -> Option<Arithmetic> {
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let (precision, is_packed) = match name.get(name.len().saturating_sub(2)..)? {
        "ss" => (Precision::Single, false),
        "sd" => (Precision::Double, false),
        "ps" => (Precision::Single, true),
        "pd" => (Precision::Double, true),
        _ => return None,
    };
    let kinds: [(&[&str], Operation); 5] = [
        (&["fm", "fnm"], Operation::Fma),
        (&["add", "sub", "min", "max"], Operation::Add),
        (&["mul"], Operation::Mul),
        (&["div"], Operation::Div),
        (&["sqrt"], Operation::Sqrt),
    ];
    let (_, operation) =
        kinds.into_iter().find(|(starts, _)| starts.iter().any(|it| name.starts_with(it)))?;
    let lanes =
        if is_packed { width(mnemonic, operands) as u32 / precision.bytes() as u32 } else { 1 };
    Some(Arithmetic { operation, precision, lanes })
}

/// The mnemonic of an integer instruction, without its size.
fn stem(mnemonic: &str) -> &str {
    let is_whole = ["mul", "imul", "sub", "sbb", "shl", "sal", "rol"].contains(&mnemonic);
    mnemonic.strip_suffix(['b', 'w', 'l', 'q']).filter(|_| !is_whole).unwrap_or(mnemonic)
}

/// The same arithmetic with a register as its first operand.
fn register_form(mnemonic: &str, operands: &[&str]) -> Option<String> {
    let ([_, rest @ ..], Some(&last)) = (operands, operands.last()) else { return None };
    let name = mnemonic.strip_prefix('v').unwrap_or(mnemonic);
    let is_floating = ["add", "sub", "mul", "div", "min", "max", "fm", "fnm"]
        .iter()
        .any(|it| name.starts_with(it));
    let same = match stem(mnemonic) {
        _ if !last.starts_with('%') || last.contains('{') => return None,
        _ if is_floating && last.contains("mm") => mnemonic.to_owned(),
        // With the same register twice, these would be zeroing idioms, which have no latency.
        "xor" | "sub" => format!("add{}", &mnemonic[3..]),
        "add" | "and" | "or" | "imul" | "cmp" | "adc" | "sbb" => mnemonic.to_owned(),
        _ if mnemonic.starts_with("cmov") => mnemonic.to_owned(),
        _ => return None,
    };
    Some(format!("{same} {last}, {}", rest.join(", ")))
}

/// The registers that an instruction reads implicitly, and those that it writes implicitly.
fn implicit(mnemonic: &str, operands: usize) -> [&'static [&'static str]; 2] {
    match (stem(mnemonic), operands) {
        ("mul" | "imul", 1) => [&["ax"], &["ax", "dx", FLAGS]],
        ("div" | "idiv", 1) => [&["ax", "dx"], &["ax", "dx", FLAGS]],
        ("mulx", _) => [&["dx"], &[]],
        ("cqto" | "cltd" | "cwtd", _) => [&["ax"], &["dx"]],
        ("clt" | "cwt" | "cbt", 0) => [&["ax"], &["ax"]],
        ("adc" | "sbb" | "adcx" | "adox", _) => [&[FLAGS], &[FLAGS]],
        _ if mnemonic.starts_with("cmov") || mnemonic.starts_with("set") => [&[FLAGS], &[]],
        (
            "add" | "sub" | "and" | "or" | "xor" | "neg" | "inc" | "dec" | "cmp" | "test" | "bt",
            _,
        )
        | ("sal" | "shl" | "sar" | "shr" | "andn" | "imul", _) => [&[], &[FLAGS]],
        _ if mnemonic.contains("comis") => [&[], &[FLAGS]],
        _ => [&[], &[]],
    }
}

pub fn decode(mnemonic: &str, operands: &[&str]) -> Instruction {
    let mut decoded = explicit(mnemonic, operands);
    let [reads, writes] = implicit(mnemonic, operands.len());
    decoded.reads.extend(reads.iter().map(|it| it.to_string()));
    decoded.writes.extend(writes.iter().map(|it| it.to_string()));
    if let ("mulx", [_, low, _]) = (stem(mnemonic), operands) {
        decoded.writes.extend(register(low));
    }
    decoded
}

/// Decodes what the explicit operands show.
fn explicit(mnemonic: &str, operands: &[&str]) -> Instruction {
    let label = || operands.first().copied().unwrap_or_default().to_owned();
    let starts = |prefixes: &[&str]| {
        prefixes
            .iter()
            .any(|prefix| mnemonic.strip_prefix('v').unwrap_or(mnemonic).starts_with(prefix))
    };
    let flow = match mnemonic {
        _ if starts(&["jmp"]) => ControlFlow::Jump(label()),
        _ if mnemonic.starts_with('j') => ControlFlow::Branch(label()),
        _ if starts(&["call"]) => ControlFlow::Call,
        _ if starts(&["ret"]) => ControlFlow::Return,
        _ => ControlFlow::Next,
    };
    let Some((&last, sources)) = operands.split_last().filter(|_| flow == ControlFlow::Next) else {
        return Instruction { flow, ..Instruction::default() };
    };
    let only_tests = starts(&["test", "comis", "ucomis", "ptest", "prefetch", "nop"])
        || matches!(
            (stem(mnemonic), operands.len()),
            ("cmp" | "bt", 2) | ("mul" | "imul" | "div" | "idiv", 1)
        );
    let only_writes = match mnemonic.starts_with('v') {
        true => !starts(&["fm", "fnm", "permt2", "permi2", "pternlog", "pdp", "pmadd52"]),
        false => {
            starts(&["mov", "lea", "cvt", "sqrt", "pshuf", "pmov", "set"])
                && !starts(&["movhp", "movlp", "movlh", "movhl"])
                || starts(&["popcnt", "lzcnt", "tzcnt", "bls", "rorx"])
                || operands.len() == 3 && !last.contains("mm") && !starts(&["shld", "shrd"])
        }
    };
    let is_zeroing = (starts(&["xor", "pxor"]) || stem(mnemonic) == "sub")
        && sources.iter().all(|it| *it == operands[0])
        && (mnemonic.starts_with('v') || last == operands[0]);
    let read = match stem(mnemonic) {
        "mulx" => &operands[..1],
        _ if only_writes && !only_tests => sources,
        _ => operands,
    };
    let in_memory = |operand: &&str| operand.contains('(') && !starts(&["lea", "prefetch", "nop"]);

    let value = |operand: &str| match operand.strip_prefix('$') {
        Some(number) => number.parse().ok().map(LinearForm::constant),
        None => register_or_slot(operand)
            .filter(|name| !name.starts_with('v'))
            .map(|name| LinearForm::register(&name)),
    };
    let new_value = || match (mnemonic.strip_suffix(['q', 'l']).unwrap_or(mnemonic), sources) {
        ("mov" | "movsl", [from]) => value(from),
        ("lea", [from]) => address(from),
        ("add", [by]) => Some(value(last)?.plus(&value(by)?, 1)),
        ("sub", [by]) => Some(value(last)?.plus(&value(by)?, -1)),
        ("inc", []) => Some(value(last)?.plus(&LinearForm::constant(1), 1)),
        ("dec", []) => Some(value(last)?.plus(&LinearForm::constant(1), -1)),
        ("sal" | "shl", [bits]) => Some(
            LinearForm::default()
                .plus(&value(last)?, 1i64.checked_shl(bits.strip_prefix('$')?.parse().ok()?)?),
        ),
        _ => None,
    };
    let register_form = register_form(mnemonic, operands).filter(|_| in_memory(&operands[0]));
    let arithmetic = arithmetic(mnemonic, operands);
    let written = register_or_slot(last).filter(|_| !only_tests);
    // A `lea` depends on the registers of its address. Those of a real access are ready early.
    let summed =
        operands[0].split(['(', ',', ')']).filter(|_| starts(&["lea"])).filter_map(register);
    let is_copy = matches!(mnemonic, "movq" | "movl" | "movzbl")
        && !operands.concat().contains("mm")
        || starts(&["movap", "movdqa"]) && !last.contains('{');
    Instruction {
        reads: read
            .iter()
            .filter(|_| !is_zeroing)
            .filter_map(|it| register_or_slot(it))
            .chain(summed)
            .collect(),
        // A move of a register to itself clears its upper half, which takes a cycle.
        is_move: is_copy
            && operands.iter().all(|it| it.starts_with('%'))
            && register(operands[0]) != register(last),
        sets: written
            .clone()
            .filter(|name| !name.starts_with('v'))
            .zip(new_value())
            .into_iter()
            .collect(),
        register_form,
        arithmetic,
        flops: arithmetic.map_or(0, |it| {
            i64::from(it.lanes) * if it.operation == Operation::Fma { 2 } else { 1 }
        }),
        writes: written.into_iter().collect(),
        address: operands
            .iter()
            .copied()
            .find(in_memory)
            .filter(|it| register_or_slot(it).is_none())
            .and_then(address),
        loaded_bytes: if read.iter().any(in_memory) { width(mnemonic, operands) } else { 0 },
        stored_bytes: if in_memory(&last) && !only_tests { width(mnemonic, operands) } else { 0 },
        ..Instruction::default()
    }
}
