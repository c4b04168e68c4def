//! An instruction's mnemonic as text, for classifying it and for messages.

use iced_x86::Instruction;

/// An instruction's mnemonic in lower case. Mnemonics are easier to classify than opcodes.
pub struct MnemonicName(eaves_sys::sys::Text<32>);

impl MnemonicName {
    pub fn of(instruction: &Instruction) -> Self {
        let mut text = eaves_sys::sys::Text::new(format_args!("{:?}", instruction.mnemonic()));
        text.make_ascii_lowercase();
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        core::str::from_utf8(self.0.as_bytes()).unwrap_or_default()
    }
}
