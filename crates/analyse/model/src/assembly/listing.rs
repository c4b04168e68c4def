//! Parses an assembly listing into instructions and labels.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use eaves_result::Architecture;

use super::instruction::Instruction;
use super::{arm, x86};

pub struct Listing {
    pub instructions: Vec<Instruction>,
    /// The index of the instruction that follows each label.
    pub labels: HashMap<String, usize>,
}

/// Splits the operands at the commas that are outside all brackets.
fn operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|letter| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        letter == ',' && depth == 0
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// Decodes a listing, and marks the instructions that come from `lines` of `file`.
pub fn read(
    listing: &str,
    architecture: Architecture,
    file: &str,
    lines: &RangeInclusive<u32>,
) -> Listing {
    let (mut instructions, mut labels, mut own_files, mut is_from_loop_lines) =
        (Vec::new(), HashMap::new(), Vec::new(), false);
    for line in listing.lines() {
        let comment = if architecture == Architecture::X86_64 { "#" } else { "//" };
        let code = line.split(comment).next().unwrap_or_default().trim();
        let (first, rest) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
        let mut numbers = rest.split_whitespace().map(|word| word.parse::<u32>().ok());
        match first {
            ".file"
                if line.contains(&format!("\"{file}\""))
                    || line.contains(&format!("/{file}\"")) =>
            {
                own_files.extend(numbers.next().flatten())
            }
            ".loc" => match (numbers.next().flatten(), numbers.next().flatten()) {
                // Line 0 marks code that the compiler generated itself.
                (_, Some(0)) => {}
                (file, line) => {
                    is_from_loop_lines = file.is_some_and(|it| own_files.contains(&it))
                        && line.is_some_and(|it| lines.contains(&it))
                }
            },
            _ if first.ends_with(':') => {
                _ = labels.insert(first.trim_end_matches(':').to_owned(), instructions.len())
            }
            _ if first.is_empty() || first.starts_with('.') => {}
            _ => {
                let decode =
                    if architecture == Architecture::X86_64 { x86::decode } else { arm::decode };
                instructions.push(Instruction {
                    text: format!("{first} {}", rest.trim()),
                    is_from_loop_lines,
                    ..decode(first, &operands(rest))
                });
            }
        }
    }
    Listing { instructions, labels }
}
