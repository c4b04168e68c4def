//! Encodes and decodes the messages between the C library and its server, in the format that
//! `crates/front/liblikwid/c/ask.c` describes.

use std::io::{self, Read, Write};

use anyhow::Context;
use eaves_result::Problem;
use eaves_text::printable_lines;

const MAX_BYTES: u32 = 1 << 20;

/// A call that the library forwards. Its arguments are read in order.
pub struct Question {
    /// The name of the C function.
    pub function: String,
    fields: std::vec::IntoIter<String>,
}

impl Question {
    pub fn receive(stream: &mut impl Read) -> io::Result<Self> {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let length = u64::from(u32::from_ne_bytes(length));
        let mut bytes = Vec::new();
        stream.take(length.min(MAX_BYTES.into())).read_to_end(&mut bytes)?;
        // A message that is too long loses all its arguments, so reading the first one fails.
        let is_truncated =
            io::copy(&mut stream.take(length - bytes.len() as u64), &mut io::sink())? > 0;
        let text = |field| String::from_utf8_lossy(field).into_owned();
        let mut fields = bytes.split(|&byte| byte == 0).map(text);
        let function = fields.next().unwrap_or_default();
        Ok(Self {
            function,
            fields: fields.filter(|_| !is_truncated).collect::<Vec<_>>().into_iter(),
        })
    }

    pub fn text(&mut self) -> anyhow::Result<String> {
        self.fields.next().context("an argument is missing, or longer than 1 MiB")
    }

    pub fn number<T: TryFrom<i64>>(&mut self) -> anyhow::Result<T> {
        let text = self.text()?;
        let number = text.parse().ok().and_then(|number: i64| number.try_into().ok());
        number.with_context(|| {
            format!("the argument {text} is out of range; did an earlier call fail?")
        })
    }

    /// Reads a length, and then that many numbers.
    pub fn list<T: TryFrom<i64>>(&mut self) -> anyhow::Result<Vec<T>> {
        (0..self.number::<usize>()?).map(|_| self.number()).collect()
    }

    /// Reads a list of doubles. One that is not finite becomes `None`.
    pub fn reals(&mut self) -> anyhow::Result<Vec<Option<f64>>> {
        let real = |bits: i64| Some(f64::from_bits(bits as u64)).filter(|real| real.is_finite());
        Ok(self.list()?.into_iter().map(real).collect())
    }
}

/// The reply to a call, as a sequence of fields.
#[derive(Debug, Default)]
pub struct Answer {
    fields: Vec<u8>,
    /// The text that the library prints on the program's standard error.
    warning: String,
}

impl Answer {
    pub fn of(field: impl ToString) -> Self {
        Self::default().and(field)
    }

    pub fn of_real(real: Option<f64>) -> Self {
        Self::default().real(real)
    }

    /// Appends a field.
    pub fn and(mut self, field: impl ToString) -> Self {
        self.fields.extend(field.to_string().bytes().filter(|&byte| byte != 0).chain([0]));
        self
    }

    /// Appends a double, or NaN for `None`.
    pub fn real(self, real: Option<f64>) -> Self {
        self.and(real.unwrap_or(f64::NAN).to_bits() as i64)
    }

    /// Appends several fields, without their number.
    pub fn all(self, fields: impl IntoIterator<Item = impl ToString>) -> Self {
        fields.into_iter().fold(self, Self::and)
    }

    /// Appends the number of items, and then each item as `add` writes it.
    pub fn each<T>(
        self,
        items: impl IntoIterator<Item = T>,
        add: impl Fn(Self, T) -> Self,
    ) -> Self {
        let items: Vec<T> = items.into_iter().collect();
        let counted = self.and(items.len());
        items.into_iter().fold(counted, add)
    }

    /// Appends the number of items, and then a field for each.
    pub fn list(self, items: impl IntoIterator<Item = impl ToString>) -> Self {
        self.each(items, Self::and)
    }

    pub fn with_warnings(self, warnings: &[String]) -> Self {
        Self { warning: warnings.join("\n  "), ..self }
    }
}

/// A failure for which LIKWID's manual names the errno.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ErrnoError {
    errno: i32,
    message: String,
}

impl ErrnoError {
    pub fn new(errno: i32, message: impl ToString) -> Self {
        Self { errno, message: message.to_string() }
    }
}

/// The error for a call from a library that is newer or older than this server.
pub fn unknown_call() -> anyhow::Error {
    let problem = Problem::fixed(
        "this eaves does not know the call",
        "install the library again, with `eaves sdk install PREFIX --likwid`",
    );
    ErrnoError::new(libc::ENOSYS, problem).into()
}

/// Sends an answer, or an error's errno and message. A [`Problem`] means that the machine lacks
/// something, and gives ENODEV. Any other error without an errno gives EINVAL.
pub fn send(stream: &mut impl Write, outcome: anyhow::Result<Answer>) -> io::Result<()> {
    let mut message = match outcome {
        Ok(Answer { fields, warning }) => {
            [Answer::of(0).and(printable_lines(&warning)).fields, fields].concat()
        }
        Err(error) => {
            let errno = match error.downcast_ref() {
                Some(&ErrnoError { errno, .. }) => errno,
                None if error.is::<Problem>() => libc::ENODEV,
                None => libc::EINVAL,
            };
            Answer::of(errno).and(printable_lines(&format!("{error:#}"))).fields
        }
    };
    message.splice(..0, (message.len() as u32).to_ne_bytes());
    stream.write_all(&message)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn framed(body: &[u8]) -> Vec<u8> {
        [&(body.len() as u32).to_ne_bytes(), body].concat()
    }

    #[test]
    fn a_question_that_is_too_long_is_refused_and_the_next_is_read() {
        let long = [b"first\0", &[b'x'; 2 << 20][..], b"\0"].concat();
        let stream = &mut &[framed(&long), framed(b"second\x007\0")].concat()[..];
        assert!(Question::receive(stream).unwrap().text().is_err());
        let mut next = Question::receive(stream).unwrap();
        assert_eq!((next.number::<u8>().unwrap(), next.function.as_str()), (7, "second"));
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn a_list_has_the_length_that_it_claims_or_is_refused(claimed: i64, ids: Vec<u32>) {
            let claimed = if claimed % 2 == 0 { claimed } else { ids.len() as i64 };
            let body = Answer::of("f").and(claimed).all(&ids).fields;
            let list = Question::receive(&mut &framed(&body)[..]).unwrap().list::<u32>().ok();
            prop_assert_eq!(list.as_deref(), usize::try_from(claimed).ok().and_then(|n| ids.get(..n)));
        }
    }
}
