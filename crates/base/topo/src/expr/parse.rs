//! Parses CPU expressions. Letter case and whitespace around words do not matter.

use super::error::{ErrorKind, LocatedError};

/// A substring of the expression, with its byte offset so that an error can point at it.
#[derive(Debug, Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub offset: usize,
}

/// An inclusive range of numbers. It descends if `first` is above `last`.
#[derive(Debug, Clone, Copy)]
pub struct Range<'a> {
    pub first: u32,
    pub last: u32,
    pub word: Word<'a>,
}

#[derive(Debug, Clone, Copy)]
pub struct Count<'a> {
    pub value: usize,
    pub word: Word<'a>,
}

/// The way in which a term names its domain.
#[derive(Debug, Clone, Copy)]
pub enum DomainRef<'a> {
    /// `L:0-3` implies the whole machine. The word is the `L`.
    Machine(Word<'a>),
    Named(Word<'a>),
    /// `near:eth0` names a device.
    Near(Word<'a>),
}

/// One of the parts of an expression that `@` joins.
#[derive(Debug)]
pub enum Term<'a> {
    /// A list of the kernel's CPU numbers, such as `0,4-6`.
    Physical(Vec<Range<'a>>),
    /// Positions in a domain: `S0`, `S0:cores`, `S0:0-3`, `S0:cores:0-3`, `L:S0:0-3` or `L:0-3`.
    Logical { domain: DomainRef<'a>, cores_only: bool, indices: Option<Vec<Range<'a>>> },
    /// A count of CPUs, with an optional chunk and stride: `E:S0:4` or `E:S0:4:1:2`.
    Chunks { domain: DomainRef<'a>, count: Count<'a>, chunk_and_stride: Option<[Count<'a>; 2]> },
    /// A round-robin over domains: `S:scatter` or `S:scatter:4`.
    Scatter { kind: Word<'a>, count: Option<Count<'a>> },
}

impl<'a> Word<'a> {
    pub fn is(self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    pub fn error(self, kind: ErrorKind) -> LocatedError {
        LocatedError { span: self.offset..self.offset + self.text.len(), kind }
    }

    fn part(self, start: usize, end: usize) -> Self {
        let text = self.text[start..end].trim_start();
        Self { text: text.trim_end(), offset: self.offset + end - text.len() }
    }

    fn split(self, separator: char) -> Vec<Self> {
        let mut start = 0;
        let piece = |text: &str| {
            let word = self.part(start, start + text.len());
            start += text.len() + 1;
            word
        };
        self.text.split(separator).map(piece).collect()
    }

    fn starts_with_digit(self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit())
    }

    fn number(self) -> Result<u32, LocatedError> {
        if self.text.is_empty() || !self.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.error(ErrorKind::Expected("a number")));
        }
        self.text.parse().map_err(|_| self.error(ErrorKind::Expected("a smaller number")))
    }

    fn count(self) -> Result<Count<'a>, LocatedError> {
        match self.number()? {
            0 => Err(self.error(ErrorKind::Expected("a number above 0"))),
            value => Ok(Count { value: value as usize, word: self }),
        }
    }

    fn ranges(self) -> Result<Vec<Range<'a>>, LocatedError> {
        let range = |word: Self| match word.split('-')[..] {
            [only] => only.number().map(|n| Range { first: n, last: n, word }),
            [first, last] => Ok(Range { first: first.number()?, last: last.number()?, word }),
            _ => Err(word.error(ErrorKind::Expected("a number, or a range such as 0-3"))),
        };
        self.split(',').into_iter().map(range).collect()
    }
}

pub fn terms(expression: &str) -> Result<Vec<Term<'_>>, LocatedError> {
    Word { text: expression, offset: 0 }.split('@').into_iter().map(term).collect()
}

/// The colon-separated fields of one term that have not been parsed yet.
struct Fields<'a> {
    term: Word<'a>,
    rest: std::collections::VecDeque<Word<'a>>,
}

impl<'a> Fields<'a> {
    fn expect(&mut self, what: &'static str) -> Result<Word<'a>, LocatedError> {
        let end = self.term.part(self.term.text.len(), self.term.text.len());
        let word = self.rest.pop_front().unwrap_or(end);
        if word.text.is_empty() { Err(word.error(ErrorKind::Expected(what))) } else { Ok(word) }
    }

    fn take(&mut self, keyword: &str) -> Option<Word<'a>> {
        self.rest.pop_front_if(|word| word.is(keyword))
    }

    fn domain(&mut self) -> Result<DomainRef<'a>, LocatedError> {
        if self.take("near").is_none() {
            return self.expect("a domain").map(DomainRef::Named);
        }
        // A PCI address contains colons itself. Its last field is the only one with a dot.
        let is_address =
            self.rest.front().is_some_and(|word| u32::from_str_radix(word.text, 16).is_ok());
        let dotted = self.rest.iter().take(3).position(|word| word.text.contains('.'));
        let first = self.expect("a device, such as eth0 or a PCI address")?;
        let more = dotted.filter(|_| is_address).unwrap_or(0);
        let last = self.rest.drain(..more).next_back().unwrap_or(first);
        let start = self.term.offset;
        Ok(DomainRef::Near(
            self.term.part(first.offset - start, last.offset + last.text.len() - start),
        ))
    }
}

fn term(word: Word<'_>) -> Result<Term<'_>, LocatedError> {
    let mut fields = Fields { term: word, rest: word.split(':').into() };
    let term = if word.text.is_empty() {
        return Err(word.error(ErrorKind::Expected("a list of CPUs or a domain")));
    } else if word.starts_with_digit() || word.text.starts_with([',', '-']) {
        Term::Physical(fields.expect("a list")?.ranges()?)
    } else if fields.rest.get(1).is_some_and(|word| word.is("scatter")) {
        let kind = fields.expect("N, S, D, C or M")?;
        fields.take("scatter");
        Term::Scatter { kind, count: fields.rest.pop_front().map(Word::count).transpose()? }
    } else if fields.take("E").is_some() {
        chunks(&mut fields)?
    } else {
        logical(&mut fields)?
    };
    match fields.rest.front() {
        Some(extra) => Err(extra.error(ErrorKind::TrailingInput)),
        None => Ok(term),
    }
}

fn chunks<'a>(fields: &mut Fields<'a>) -> Result<Term<'a>, LocatedError> {
    let domain = fields.domain()?;
    let count = fields.expect("a number of threads, as in E:N:4")?.count()?;
    let mut chunk_and_stride = None;
    if let Some(chunk) = fields.rest.pop_front() {
        let chunk = chunk.count()?;
        let stride = fields.expect("a stride after the chunk, as in E:N:4:1:2")?.count()?;
        chunk_and_stride = Some([chunk, stride]);
    }
    Ok(Term::Chunks { domain, count, chunk_and_stride })
}

fn logical<'a>(fields: &mut Fields<'a>) -> Result<Term<'a>, LocatedError> {
    let prefix = fields.take("L");
    let domain = match (prefix, fields.rest.front()) {
        (Some(prefix), Some(next)) if next.starts_with_digit() => DomainRef::Machine(prefix),
        _ => fields.domain()?,
    };
    let cores_only = fields.take("cores").is_some();
    let indices = fields.rest.pop_front().map(Word::ranges).transpose()?;
    Ok(Term::Logical { domain, cores_only, indices })
}
