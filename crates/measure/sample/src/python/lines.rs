//! Decodes the table that gives each bytecode instruction its line. CPython describes it in
//! `InternalDocs/code_objects.md`.

const NO_LOCATION: u8 = 15;

/// The line of the instruction with this index, or `None` if the table ends before it. An instruction
/// without a location gets the line before it.
pub fn line_of(table: &[u8], first_line: u32, instruction: u64) -> Option<u32> {
    let (mut line, mut end) = (i64::from(first_line), 0);
    // Only the first byte of an entry has its top bit set.
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        line += match entry[0] >> 3 & 15 {
            NO_LOCATION | ..10 => 0,
            kind @ 10..13 => i64::from(kind - 10),
            _ => signed_varint(&entry[1..]),
        };
        end += u64::from(entry[0] & 7) + 1;
        if instruction < end {
            return u32::try_from(line.max(first_line.into())).ok();
        }
    }
    None
}

fn signed_varint(bytes: &[u8]) -> i64 {
    let length = 1 + bytes.iter().take(5).take_while(|&&byte| byte & 0x40 != 0).count();
    let value =
        bytes.iter().take(length).rev().fold(0, |value, &byte| value << 6 | i64::from(byte & 0x3f));
    if value & 1 == 0 { value >> 1 } else { -(value >> 1) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_kind_of_entry_moves_the_line() {
        // Two instructions stay, one moves by 2, one by 100 without columns, and three back by 3.
        let table = [0x81, 0, 0xe0, 4, 9, 0xe8, 0x48, 3, 0xf2, 7, 0, 1, 1];
        let lines: Vec<_> = (0..8).map(|index| line_of(&table, 10, index).unwrap_or(0)).collect();
        assert_eq!(lines, [10, 10, 12, 112, 109, 109, 109, 0]);
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_damaged_table_gives_no_line_before_the_first(table: Vec<u8>, first: u32, index in 0..200u64) {
            prop_assert!(line_of(&table, first, index).is_none_or(|line| line >= first));
        }
    }
}
