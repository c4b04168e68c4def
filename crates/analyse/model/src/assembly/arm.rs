//! Decodes what an AArch64 instruction reads and writes.

use super::instruction::{ControlFlow, FLAGS, Instruction};
use super::linear::LinearForm;

struct Register {
    /// The name that all widths share: `v3` for `q3`, `d3` and `v3.2d`, and `x3` for `w3`.
    name: String,
    /// The width that the operand uses.
    bytes: i64,
}

fn lanes_of(digits: &str) -> i64 {
    digits.parse::<u8>().map_or(1, i64::from)
}

fn register(text: &str) -> Option<Register> {
    let (name, shape) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
    let number: u8 = name.get(1..)?.parse().ok()?;
    let bytes = |letter| match letter {
        'b' => Some(1),
        'h' => Some(2),
        's' | 'w' => Some(4),
        'd' | 'x' => Some(8),
        'q' => Some(16),
        _ => None,
    };
    match name.chars().next()? {
        kind @ ('x' | 'w') => Some(Register { name: format!("x{number}"), bytes: bytes(kind)? }),
        'v' | 'z' => {
            let lanes: String = shape.chars().take_while(char::is_ascii_digit).collect();
            let bytes = lanes_of(&lanes) * bytes(shape[lanes.len()..].chars().next()?)?;
            Some(Register { name: format!("v{number}"), bytes })
        }
        kind => Some(Register { name: format!("v{number}"), bytes: bytes(kind)? }),
    }
}

/// The registers of an operand, which may be a list such as `{v0.4s - v3.4s}`.
fn registers(text: &str) -> Vec<Register> {
    let within = text.trim_start_matches('{').split('}').next().unwrap_or_default();
    let Some((first, last)) =
        within.split_once('-').and_then(|(first, last)| register(first).zip(register(last)))
    else {
        return within.split(',').filter_map(register).collect();
    };
    let number = |name: &str| name[1..].parse::<u8>().unwrap_or(0);
    (number(&first.name)..=number(&last.name))
        .map(|number| Register { name: format!("v{number}"), bytes: first.bytes })
        .collect()
}

/// The value of operands such as `x1`, `16` or `x2, lsl 3`.
fn value(parts: &[&str]) -> Option<LinearForm> {
    let number = |text: &str| text.trim().trim_start_matches('#').parse::<i64>().ok();
    let Some((first, rest)) = parts.split_first() else { return Some(LinearForm::default()) };
    let plain = number(first)
        .map(LinearForm::constant)
        .or_else(|| Some(LinearForm::register(&register(first)?.name)))?;
    let shift = rest.first().and_then(|it| number(it.split_whitespace().nth(1)?)).unwrap_or(0);
    Some(LinearForm::default().plus(&plain, 1i64.checked_shl(shift.try_into().ok()?)?))
}

fn flops(mnemonic: &str, result: &str) -> i64 {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let shape = result.split_once('.').map_or("", |(_, shape)| shape);
    let lanes = lanes_of(shape.trim_end_matches(char::is_alphabetic));
    let single =
        ["fadd", "fcadd", "fsub", "fabd", "fmul", "fnmul", "fdiv", "fsqrt", "fmin", "fmax"];
    match starts(&["fmla", "fmls", "fcmla", "fmadd", "fmsub", "fnmadd", "fnmsub"]) {
        true => 2 * lanes,
        false => lanes * i64::from(starts(&single)),
    }
}

pub fn decode(mnemonic: &str, operands: &[&str]) -> Instruction {
    let label = || operands.last().copied().unwrap_or_default().to_owned();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
    let conditions =
        ["eq", "ne", "cs", "cc", "hs", "lo", "mi", "pl", "hi", "ls", "ge", "lt", "gt", "le"];
    let flow = match mnemonic {
        "b" | "br" => ControlFlow::Jump(label()),
        "bl" | "blr" => ControlFlow::Call,
        "ret" => ControlFlow::Return,
        _ if starts(&["b.", "cb", "tbz", "tbnz"])
            || mnemonic.strip_prefix('b').is_some_and(|it| conditions.contains(&it)) =>
        {
            ControlFlow::Branch(label())
        }
        _ => ControlFlow::Next,
    };
    let names = |operands: &[&str]| {
        operands.iter().flat_map(|it| registers(it)).map(|it| it.name).collect::<Vec<_>>()
    };
    if flow != ControlFlow::Next || operands.is_empty() || starts(&["prf"]) {
        return Instruction { flow, ..Instruction::default() };
    }
    let flags_if = |holds: bool| Vec::from_iter(holds.then(|| FLAGS.to_owned()));
    let tested =
        flags_if(starts(&["cs", "cinc", "cinv", "cneg", "fcsel", "adc", "sbc", "ccm", "fccmp"]));
    if starts(&["cmp", "cmn", "tst", "fcmp", "ccm", "fccmp"]) {
        let reads = [names(operands), tested].concat();
        return Instruction { reads, writes: flags_if(true), ..Instruction::default() };
    }
    let sets_flags = matches!(mnemonic, "adds" | "subs" | "ands" | "negs" | "adcs" | "sbcs");
    let Some(position) = operands.iter().position(|it| it.starts_with('[')) else {
        let accumulates =
            starts(&["fmla", "fmls", "mla", "mls", "ins", "bsl", "bit", "bif", "inc"])
                || starts(&["movk", "bfi", "bfxil", "fcmla", "smlal", "umlal", "usra", "ssra"]);
        let new_value = || match mnemonic {
            "mov" | "sxtw" => value(&operands[1..]),
            "add" | "adds" => Some(value(operands.get(1..2)?)?.plus(&value(&operands[2..])?, 1)),
            "sub" | "subs" => Some(value(operands.get(1..2)?)?.plus(&value(&operands[2..])?, -1)),
            _ => None,
        };
        let writes = names(&operands[..1]);
        let sets = writes
            .first()
            .filter(|name| name.starts_with('x'))
            .cloned()
            .zip(new_value())
            .into_iter()
            .collect();
        return Instruction {
            reads: [names(&operands[usize::from(!accumulates)..]), tested].concat(),
            writes: [writes, flags_if(sets_flags)].concat(),
            sets,
            flops: flops(mnemonic, operands[0]),
            ..Instruction::default()
        };
    };

    let (data, place) = (&operands[..position], operands[position]);
    let parts: Vec<&str> = place.trim_matches(['[', ']', '!']).split(',').collect();
    let (bytes, stores) = (
        data.iter().flat_map(|it| registers(it)).map(|it| it.bytes).sum(),
        mnemonic.starts_with("st"),
    );
    let mut new = match stores {
        true => Instruction { reads: names(data), stored_bytes: bytes, ..Instruction::default() },
        false => Instruction { writes: names(data), loaded_bytes: bytes, ..Instruction::default() },
    };
    match register(parts[0]) {
        Some(Register { name: base, .. }) => {
            new.address =
                Some(LinearForm::register(&base).plus(&value(&parts[1..]).unwrap_or_default(), 1));
            let step = if place.ends_with('!') { &parts[1..] } else { &operands[position + 1..] };
            new.sets.extend(
                value(step)
                    .filter(|_| !step.is_empty())
                    .map(|step| (base.clone(), LinearForm::register(&base).plus(&step, 1))),
            );
        }
        // A pointer that is reloaded from the stack is loop-invariant.
        None if !stores => {
            new.sets = new
                .writes
                .iter()
                .filter(|it| it.starts_with('x'))
                .map(|it| (it.clone(), LinearForm::default()))
                .collect()
        }
        None => {}
    }
    new
}
