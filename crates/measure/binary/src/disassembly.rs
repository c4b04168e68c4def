//! Decodes single x86-64 instructions, to show them and to recognise calls.

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, Mnemonic, OpKind};

use crate::elf::Elf;

const MAX_INSTRUCTION_BYTES: usize = 15;
/// The lengths of calls, the commonest first.
const CALL_BYTES: [usize; 7] = [5, 2, 3, 6, 4, 7, 8];

/// A call, as seen from its return address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Direct { target: u64 },
    Indirect,
}

fn decode(bytes: &[u8], address: u64) -> Instruction {
    Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode()
}

impl Elf {
    /// The instruction at an address, in AT&T syntax.
    pub fn disassemble(&self, address: u64) -> Option<String> {
        let instruction = decode(&self.read(address, MAX_INSTRUCTION_BYTES), address);
        let (mut formatter, mut text) = (GasFormatter::new(), String::new());
        formatter.options_mut().set_uppercase_hex(false);
        formatter.options_mut().set_branch_leading_zeros(false);
        formatter.format(&instruction, &mut text);
        (cfg!(target_arch = "x86_64") && !instruction.is_invalid()).then_some(text)
    }

    /// The call that ends at an address, if there is one.
    pub fn call_before(&self, address: u64) -> Option<Call> {
        let bytes = self.read(address.checked_sub(8)?, 8);
        if cfg!(target_arch = "aarch64") {
            return arm_call(u32::from_le_bytes(*bytes.last_chunk()?), address - 4);
        }
        CALL_BYTES.into_iter().find_map(|length| {
            let call = decode(bytes.get(8 - length..)?, address - length as u64);
            (call.mnemonic() == Mnemonic::Call && call.len() == length).then(|| {
                match call.op0_kind() == OpKind::NearBranch64 {
                    true => Call::Direct { target: call.near_branch_target() },
                    false => Call::Indirect,
                }
            })
        })
    }
}

/// Recognises `bl`, and `blr` with or without pointer authentication.
fn arm_call(word: u32, address: u64) -> Option<Call> {
    match word >> 26 {
        0b100101 => {
            let distance = i64::from((word << 6) as i32 >> 4);
            Some(Call::Direct { target: address.wrapping_add_signed(distance) })
        }
        _ => (word & 0xfeff_f000 == 0xd63f_0000).then_some(Call::Indirect),
    }
}

#[test]
fn calls_on_aarch64_are_recognised() {
    // GNU as gives these words for `bl .-8`, `blr x3` and `ret`.
    let calls = [0x97ff_fffe, 0xd63f_0060, 0xd65f_03c0].map(|word| arm_call(word, 0x1000));
    assert_eq!(calls, [Some(Call::Direct { target: 0xff8 }), Some(Call::Indirect), None]);
}
