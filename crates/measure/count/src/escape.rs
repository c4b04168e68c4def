//! Turns names that the program wrote into text.

/// Converts a name to text. Bytes that are not UTF-8 are escaped, so that different names stay
/// different.
pub fn escaped_text(bytes: impl Iterator<Item = u8>) -> String {
    let bytes: Vec<u8> = bytes.collect();
    bytes
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect()
}
