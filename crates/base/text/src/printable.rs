//! Escapes control characters in names before they are shown. Only JSON and the files that eaves reads back keep the true name.

/// Whether a character acts on the text around it: it moves the cursor, breaks the line, or changes
/// the direction of writing. The joiners that some scripts and emoji are spelt with do not count.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character,
            // Directional marks.
            '\u{61c}' | '\u{200e}' | '\u{200f}'
            // Separators of lines and paragraphs, then embeddings and overrides.
            | '\u{2028}'..='\u{202e}'
            // Isolates, and the deprecated format characters.
            | '\u{2066}'..='\u{206f}'
            // The byte order mark, annotations, and two that XML forbids.
            | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{fffe}' | '\u{ffff}')
}

/// Returns one line, in which unprintable characters are escaped as `\n` or `\u{202e}`.
pub fn printable(text: &str) -> String {
    escaped(text, is_unprintable)
}

/// Escapes a whole report or message, which keeps its line breaks and tabs.
pub fn printable_lines(text: &str) -> String {
    escaped(text, |character| is_unprintable(character) && !matches!(character, '\n' | '\t'))
}

fn escaped(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match needs_escape(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_every_control_of_direction_are_spelt_out() {
        assert_eq!(printable("a\n\t\0\x1b\x7f\u{9b}"), r"a\n\t\u{0}\u{1b}\u{7f}\u{9b}");
        // The characters with Unicode's property Bidi_Control.
        let codes =
            [0x61c, 0x200e, 0x200f].into_iter().chain(0x202a..=0x202e).chain(0x2066..=0x2069);
        for code in codes {
            let character = char::from_u32(code).unwrap();
            assert_eq!(printable(&character.to_string()), format!("\\u{{{code:x}}}"));
        }
    }

    #[test]
    fn every_script_stays_as_it_is() {
        let names = "größe 行列 שלום می\u{200c}خواهم 👩\u{200d}🔬 a\\b \"c\"";
        assert_eq!(printable(names), names);
    }

    #[test]
    fn a_message_keeps_its_layout() {
        assert_eq!(printable_lines("a\tb\r\n\u{2028}"), "a\tb\\r\n\\u{2028}");
    }
}
