//! Messages to and from the library, in the form that `crates/front/liblikwid/c/ask.c` describes.

use std::io::{self, Read, Write};

use anyhow::Context;
use eaves_result::Problem;
use eaves_text::printable_lines;

const MAX_BYTES: u32 = 1 << 20;

pub struct Question {
    /// The C function that asks.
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
        // What is too long loses its arguments, and is refused for that.
        let is_cut = io::copy(&mut stream.take(length - bytes.len() as u64), &mut io::sink())? > 0;
        let text = |field| String::from_utf8_lossy(field).into_owned();
        let mut fields = bytes.split(|&byte| byte == 0).map(text);
        let function = fields.next().unwrap_or_default();
        Ok(Self { function, fields: fields.filter(|_| !is_cut).collect::<Vec<_>>().into_iter() })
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

    pub fn list<T: TryFrom<i64>>(&mut self) -> anyhow::Result<Vec<T>> {
        (0..self.number::<usize>()?).map(|_| self.number()).collect()
    }

    pub fn reals(&mut self) -> anyhow::Result<Vec<Option<f64>>> {
        let real = |bits: i64| Some(f64::from_bits(bits as u64)).filter(|real| real.is_finite());
        Ok(self.list()?.into_iter().map(real).collect())
    }
}

#[derive(Debug, Default)]
pub struct Answer {
    fields: Vec<u8>,
    /// For the program's standard error.
    remark: String,
}

impl Answer {
    pub fn of(field: impl ToString) -> Self {
        Self::default().and(field)
    }

    pub fn of_real(real: Option<f64>) -> Self {
        Self::default().real(real)
    }

    pub fn and(mut self, field: impl ToString) -> Self {
        self.fields.extend(field.to_string().bytes().filter(|&byte| byte != 0).chain([0]));
        self
    }

    /// An unknown one is NaN.
    pub fn real(self, real: Option<f64>) -> Self {
        self.and(real.unwrap_or(f64::NAN).to_bits() as i64)
    }

    pub fn all(self, fields: impl IntoIterator<Item = impl ToString>) -> Self {
        fields.into_iter().fold(self, Self::and)
    }

    /// Their number, and then each as `add` writes it.
    pub fn each<T>(
        self,
        items: impl IntoIterator<Item = T>,
        add: impl Fn(Self, T) -> Self,
    ) -> Self {
        let items: Vec<T> = items.into_iter().collect();
        let counted = self.and(items.len());
        items.into_iter().fold(counted, add)
    }

    pub fn list(self, items: impl IntoIterator<Item = impl ToString>) -> Self {
        self.each(items, Self::and)
    }

    pub fn remarking(self, remarks: &[String]) -> Self {
        Self { remark: remarks.join("\n  "), ..self }
    }
}

/// A failure for which LIKWID's manual names the errno.
#[derive(Debug)]
pub struct Coded(pub i32, pub String);

impl std::fmt::Display for Coded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Coded {}

pub fn send(stream: &mut impl Write, outcome: anyhow::Result<Answer>) -> io::Result<()> {
    let mut message = match outcome {
        Ok(Answer { fields, remark }) => {
            [Answer::of(0).and(printable_lines(&remark)).fields, fields].concat()
        }
        Err(error) => {
            let errno = match error.downcast_ref() {
                Some(&Coded(errno, _)) => errno,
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
