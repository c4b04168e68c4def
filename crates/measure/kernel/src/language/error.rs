//! An error in a kernel's text, before its offset is converted to a line and a column.

pub struct ParseError {
    /// The byte offset in the kernel's text.
    pub offset: usize,
    pub message: String,
}

pub fn error_at<T>(offset: usize, message: impl Into<String>) -> Result<T, ParseError> {
    Err(ParseError { offset, message: message.into() })
}
