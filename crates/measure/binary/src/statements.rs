//! Finds the loop statements in the text of a source file.
//!
//! Debugging information has lines but no statements. Matching brackets and keywords is enough to get
//! those, so this also works on code that only its own compiler can parse.

use std::ops::RangeInclusive;

/// A `for`, `while` or `do`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoopStatement {
    /// The lines from its keyword to the end of its condition.
    pub header: RangeInclusive<u32>,
    pub last_line: u32,
}

impl LoopStatement {
    pub fn lines(&self) -> RangeInclusive<u32> {
        *self.header.start()..=self.last_line
    }
}

/// Lists the loops, each before those inside it. The file's name tells its language.
pub fn find(file: &str, lines: &[String]) -> Vec<LoopStatement> {
    match &file.rsplit('.').next().unwrap_or_default().to_ascii_lowercase()[..] {
        "f" | "for" | "f77" | "ftn" => fortran(lines, true),
        "f90" | "f95" | "f03" | "f08" | "fpp" => fortran(lines, false),
        "py" | "pyx" | "jl" | "s" => Vec::new(),
        _ => with_braces(&tokens(lines)),
    }
}

fn fortran(lines: &[String], has_fixed_form: bool) -> Vec<LoopStatement> {
    let (mut loops, mut open) = (Vec::<LoopStatement>::new(), Vec::<(usize, Option<u32>)>::new());
    for (number, line) in (1..).zip(lines) {
        if has_fixed_form && line.starts_with(['c', 'C', '*']) {
            continue;
        }
        let code = line.split('!').next().unwrap_or_default().to_ascii_lowercase();
        for statement in code.split(';') {
            let words = statement.split([' ', '\t', ',', '(']).filter(|word| !word.is_empty());
            let mut words = words.flat_map(|word| word.split_inclusive(':')).peekable();
            let label =
                words.next_if(|word| word.parse::<u32>().is_ok()).and_then(|it| it.parse().ok());
            let words: Vec<&str> = words.take(4).collect();
            let name = words.iter().take(2).position(|word| word.ends_with(':'));
            match &words[name.map_or(0, |position| position + 1)..] {
                ["do", rest @ ..] if !rest.first().is_some_and(|word| word.starts_with('=')) => {
                    open.push((loops.len(), rest.first().and_then(|word| word.parse().ok())));
                    loops.push(LoopStatement { header: number..=number, last_line: number });
                }
                ["enddo", ..] | ["end", "do", ..] => {
                    open.pop().into_iter().for_each(|(index, _)| loops[index].last_line = number)
                }
                _ => {
                    while let Some((index, _)) =
                        open.pop_if(|(_, end)| label.is_some() && *end == label)
                    {
                        loops[index].last_line = number;
                    }
                }
            }
        }
    }
    loops
}

/// A word or a sign, and its line.
type Token<'a> = (&'a str, u32);

/// Splits code into tokens, without comments, literals and directives.
fn tokens(lines: &[String]) -> Vec<Token<'_>> {
    let (mut tokens, mut is_in_comment, mut is_in_directive) = (Vec::new(), false, false);
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    for (number, line) in (1..).zip(lines) {
        let mut rest = line.trim();
        if is_in_directive || !is_in_comment && rest.starts_with('#') {
            is_in_directive = rest.ends_with('\\');
            continue;
        }
        while let Some(first) = rest.chars().next() {
            let length = if is_in_comment {
                let end = rest.find("*/");
                is_in_comment = end.is_none();
                end.map_or(rest.len(), |end| end + 2)
            } else if rest.starts_with("//") {
                rest.len()
            } else if rest.starts_with("/*") {
                is_in_comment = true;
                2
            } else if let Some(length) = literal_length(rest) {
                length
            } else {
                let word = rest.find(|it| !is_in_word(it)).unwrap_or(rest.len());
                let length = word.max(first.len_utf8());
                tokens.push((&rest[..length], number));
                length
            };
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// An apostrophe that is not closed at once is one of Rust's labels or lifetimes.
fn literal_length(text: &str) -> Option<usize> {
    let quote = text.chars().next().filter(|it| ['"', '\''].contains(it))?;
    let mut is_escaped = true;
    let (end, _) = text.char_indices().find(|&(_, letter)| {
        let was_escaped = is_escaped;
        is_escaped = !was_escaped && letter == '\\';
        !was_escaped && letter == quote
    })?;
    (quote == '"' || end == 2 || text[1..].starts_with('\\')).then_some(end + 1)
}

/// For each opening bracket, the position of the one that closes it. Other tokens have their own.
fn closers(tokens: &[Token<'_>]) -> Vec<usize> {
    let (mut closers, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
    for (index, &(token, _)) in tokens.iter().enumerate() {
        match token {
            "(" | "{" => open.push(index),
            ")" | "}" => open.pop().into_iter().for_each(|opener| closers[opener] = index),
            _ => {}
        }
    }
    closers
}

/// Finds the loops of C, C++, Rust, Go and their like.
fn with_braces(tokens: &[Token<'_>]) -> Vec<LoopStatement> {
    /// The search for a statement's end gives up after this many steps, which bounds its time.
    const MAX_STEPS: usize = 2000;
    let closers = closers(tokens);
    let text = |index: usize| tokens.get(index).map_or("", |&(token, _)| token);
    let mut tails = std::collections::HashSet::new();
    let statement = |keyword: usize| {
        let starts_statement =
            keyword == 0 || [";", "{", "}", ")", ":", "=", "else"].contains(&text(keyword - 1));
        let is_loop = ["for", "while", "do", "loop"].contains(&text(keyword));
        let is_variable = text(keyword) == "loop" && text(keyword + 1) != "{";
        (is_loop && starts_statement && !is_variable && !tails.contains(&keyword)).then_some(())?;
        // Go's header has semicolons, and no parentheses around them.
        let has_parentheses = text(keyword + 1) == "(";
        let ends_body = |index: usize| {
            let is_end = text(index) == "{" || text(index) == ";" && has_parentheses;
            is_end && text(closers[index] + 1) != "else"
        };
        let steps = std::iter::successors(Some(keyword + 1), |&it| Some(closers.get(it)? + 1));
        let body =
            steps.take(MAX_STEPS).take_while(|&it| it < tokens.len()).find(|&it| ends_body(it))?;
        let mut last = closers[body];
        if text(keyword) == "do" && text(last + 1) == "while" {
            tails.insert(last + 1);
            last = *closers.get(last + 2)?;
        }
        let header_end = if has_parentheses { closers[keyword + 1] } else { body };
        let header = tokens[keyword].1..=tokens[header_end].1;
        Some(LoopStatement { header, last_line: tokens[last].1 })
    };
    (0..tokens.len()).filter_map(statement).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn spans(file: &str, text: &str) -> Vec<RangeInclusive<u32>> {
        let lines: Vec<_> = text.lines().map(String::from).collect();
        find(file, &lines).iter().map(LoopStatement::lines).collect()
    }

    #[test]
    fn loops_in_c_end_with_their_bodies() {
        let text = "void f() {\n#pragma omp parallel for\nfor (i = 0; i < n; i++)\n  for (;;)\n\
            if (a) { g('}', \"\\\"{ for\"); }\n else x++;\n/* for (;;) {\n*/ do {\n} while (b);\n\
            while (c) { // }\n}\n}";
        assert_eq!(spans("a.c", text), [3..=6, 4..=6, 8..=9, 10..=11]);
    }

    #[test]
    fn rust_and_go_need_no_parentheses() {
        let rust = "impl<'a> A for B<'a> {\nfn f() {\n'x: for i in 0..n {\nloop {\n}\n}\n}\n}";
        assert_eq!(spans("a.rs", rust), [3..=6, 4..=5]);
        assert_eq!(spans("a.go", "func f() {\nfor i := 0; i < n; i++ {\nx++\n}\n}"), [2..=4]);
    }

    #[test]
    fn fortran_has_names_and_labels() {
        let free =
            "outer: DO k=1,n\n do while (x) ! end do\n done = 1\n enddo\nEND DO outer\ndo = 3";
        assert_eq!(spans("a.F90", free), [1..=5, 2..=4]);
        let fixed = "      DO 10 J=1,N\n      DO 10, I=1,N\nC     DO 20\n   10 A(I,J)=0";
        assert_eq!(spans("a.f", fixed), [1..=4, 2..=4]);
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn any_text_gives_spans_within_it(text in r#"(for|do|while|else|end|10|[ (){};:'"\\\né#]|/\*|\*/){0,40}"#) {
            for span in ["a.c", "a.f", "a.f90"].into_iter().flat_map(|file| spans(file, &text)) {
                prop_assert!(!span.is_empty() && *span.end() as usize <= text.lines().count());
            }
        }
    }
}
