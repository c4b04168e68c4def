//! The grammar of CPU expressions. Letter case and blanks around words do not matter.

use super::error::{Mistake, Problem};

/// A piece of the expression, which knows where it stands so that an error can point at it.
#[derive(Debug, Clone, Copy)]
pub struct Word<'a> {
    pub text: &'a str,
    pub offset: usize,
}

/// `first` may be above `last`: the range then descends.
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

#[derive(Debug, Clone, Copy)]
pub enum Place<'a> {
    Machine(Word<'a>),
    Named(Word<'a>),
    Near(Word<'a>),
}

#[derive(Debug)]
pub enum Term<'a> {
    /// `0,4-6`
    Physical(Vec<Range<'a>>),
    /// `S0`, `S0:cores`, `S0:0-3`, `S0:cores:0-3`, `L:S0:0-3`, `L:0-3`
    Logical { place: Place<'a>, cores_only: bool, indices: Option<Vec<Range<'a>>> },
    /// `E:S0:4`, `E:S0:4:1:2`
    Chunks { place: Place<'a>, count: Count<'a>, chunk_and_stride: Option<[Count<'a>; 2]> },
    /// `S:scatter`, `S:scatter:4`
    Scatter { kind: Word<'a>, count: Option<Count<'a>> },
}

impl<'a> Word<'a> {
    pub fn is(self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    pub fn wrong(self, problem: Problem) -> Mistake {
        Mistake { span: self.offset..self.offset + self.text.len(), problem }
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

    fn number(self) -> Result<u32, Mistake> {
        if self.text.is_empty() || !self.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(self.wrong(Problem::Expected("a number")));
        }
        self.text.parse().map_err(|_| self.wrong(Problem::Expected("a smaller number")))
    }

    fn count(self) -> Result<Count<'a>, Mistake> {
        match self.number()? {
            0 => Err(self.wrong(Problem::Expected("a number above 0"))),
            value => Ok(Count { value: value as usize, word: self }),
        }
    }

    fn ranges(self) -> Result<Vec<Range<'a>>, Mistake> {
        let range = |word: Self| match word.split('-')[..] {
            [only] => only.number().map(|n| Range { first: n, last: n, word }),
            [first, last] => Ok(Range { first: first.number()?, last: last.number()?, word }),
            _ => Err(word.wrong(Problem::Expected("a number, or a range such as 0-3"))),
        };
        self.split(',').into_iter().map(range).collect()
    }
}

pub fn terms(expression: &str) -> Result<Vec<Term<'_>>, Mistake> {
    Word { text: expression, offset: 0 }.split('@').into_iter().map(term).collect()
}

/// The colon-separated fields of one term that have not been taken yet.
struct Fields<'a> {
    term: Word<'a>,
    rest: std::collections::VecDeque<Word<'a>>,
}

impl<'a> Fields<'a> {
    fn expect(&mut self, what: &'static str) -> Result<Word<'a>, Mistake> {
        let end = self.term.part(self.term.text.len(), self.term.text.len());
        let word = self.rest.pop_front().unwrap_or(end);
        if word.text.is_empty() { Err(word.wrong(Problem::Expected(what))) } else { Ok(word) }
    }

    fn take(&mut self, keyword: &str) -> Option<Word<'a>> {
        self.rest.pop_front_if(|word| word.is(keyword))
    }

    fn place(&mut self) -> Result<Place<'a>, Mistake> {
        if self.take("near").is_none() {
            return self.expect("a domain").map(Place::Named);
        }
        // A PCI address has colons of its own, and ends with the only field that has a dot.
        let is_address =
            self.rest.front().is_some_and(|word| u32::from_str_radix(word.text, 16).is_ok());
        let dotted = self.rest.iter().take(3).position(|word| word.text.contains('.'));
        let first = self.expect("a device, such as eth0 or a PCI address")?;
        let more = dotted.filter(|_| is_address).unwrap_or(0);
        let last = self.rest.drain(..more).next_back().unwrap_or(first);
        let start = self.term.offset;
        Ok(Place::Near(self.term.part(first.offset - start, last.offset + last.text.len() - start)))
    }
}

fn term(word: Word<'_>) -> Result<Term<'_>, Mistake> {
    let mut fields = Fields { term: word, rest: word.split(':').into() };
    let term = if word.text.is_empty() {
        return Err(word.wrong(Problem::Expected("a list of CPUs or a domain")));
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
        Some(extra) => Err(extra.wrong(Problem::Surplus)),
        None => Ok(term),
    }
}

fn chunks<'a>(fields: &mut Fields<'a>) -> Result<Term<'a>, Mistake> {
    let place = fields.place()?;
    let count = fields.expect("a number of threads, as in E:N:4")?.count()?;
    let mut chunk_and_stride = None;
    if let Some(chunk) = fields.rest.pop_front() {
        let chunk = chunk.count()?;
        let stride = fields.expect("a stride after the chunk, as in E:N:4:1:2")?.count()?;
        chunk_and_stride = Some([chunk, stride]);
    }
    Ok(Term::Chunks { place, count, chunk_and_stride })
}

fn logical<'a>(fields: &mut Fields<'a>) -> Result<Term<'a>, Mistake> {
    let prefix = fields.take("L");
    let place = match (prefix, fields.rest.front()) {
        (Some(prefix), Some(next)) if next.starts_with_digit() => Place::Machine(prefix),
        _ => fields.place()?,
    };
    let cores_only = fields.take("cores").is_some();
    let indices = fields.rest.pop_front().map(Word::ranges).transpose()?;
    Ok(Term::Logical { place, cores_only, indices })
}
