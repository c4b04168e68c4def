//! Where each version of CPython keeps what a stack is made of.

/// The offsets of fields within their structures.
#[derive(Clone, Copy)]
pub struct Layout {
    pub first_interpreter: u64,
    pub next_interpreter: u64,
    pub first_thread: u64,
    pub next_thread: u64,
    pub thread_id: u64,
    pub current_frame: u64,
    pub previous_frame: u64,
    pub code: u64,
    pub instruction: u64,
    /// The byte that marks a frame at which C code entered the interpreter.
    pub entry_mark: u64,
    pub file: u64,
    pub name: u64,
    pub line_table: u64,
    pub first_line: u64,
    pub bytecode: u64,
    pub bytes_contents: u64,
    /// The size of the header of an ASCII string.
    pub ascii_header: u64,
    /// The length of a string, or of a bytes object.
    pub length: u64,
}

/// The fields in the order of [`Layout`], from the headers of 3.11 and 3.12.
const V3_11: Fields = [40, 0, 16, 8, 160, 56, 48, 32, 56, 68, 112, 128, 136, 72, 184, 32, 48, 16];
const V3_12: Fields = [40, 0, 72, 8, 144, 56, 8, 0, 56, 70, 112, 128, 136, 68, 192, 32, 40, 16];
/// Later versions publish their offsets at the start of `_PyRuntime`. These are the places in that table.
const V3_13: Fields =
    [40, 64, 72, 168, 200, 184, 232, 240, 248, 264, 280, 296, 304, 312, 344, 528, 560, 552];
const V3_14: Fields =
    [40, 64, 72, 192, 224, 208, 256, 264, 272, 288, 320, 336, 344, 352, 384, 608, 640, 632];
const V3_15: Fields =
    [40, 64, 72, 192, 248, 208, 320, 328, 336, 352, 384, 400, 408, 416, 448, 704, 736, 728];

type Fields = [u64; 18];

/// No structure of the interpreter is larger.
const MAX_OFFSET: u64 = 1 << 20;

impl Layout {
    /// The layout of Python 3.`minor`. `read` gives a word of `_PyRuntime`.
    pub fn of(minor: u8, mut read: impl FnMut(u64) -> Option<u64>) -> Option<Self> {
        let mut fields =
            *[V3_11, V3_12, V3_13, V3_14, V3_15].get(usize::from(minor.checked_sub(11)?))?;
        for field in fields.iter_mut().filter(|_| minor >= 13) {
            *field = read(*field).filter(|&offset| offset < MAX_OFFSET)?;
        }
        #[rustfmt::skip]
        let [
            first_interpreter, next_interpreter, first_thread, next_thread, thread_id, current_frame,
            previous_frame, code, instruction, entry_mark, file, name, line_table, first_line, bytecode,
            bytes_contents, ascii_header, length,
        ] = fields;
        #[rustfmt::skip]
        let layout = Self {
            first_interpreter, next_interpreter, first_thread, next_thread, thread_id, current_frame,
            previous_frame, code, instruction, entry_mark, file, name, line_table, first_line, bytecode,
            bytes_contents, ascii_header, length,
        };
        Some(layout)
    }
}
