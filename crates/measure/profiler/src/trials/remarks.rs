//! Reads what GCC's `-fopt-info-vec` says about loops.

use std::path::Path;

use eaves_profile::SourceRange;

/// A remark that a loop was vectorised, or else the reason why not.
struct Remark {
    file: String,
    line: u32,
    reason: Option<String>,
    /// The size of the vectors, or 0.
    bytes: u32,
}

pub struct Remarks(Vec<Remark>);

/// Splits `FILE:LINE:COLUMN: KIND: TEXT`.
fn split<'a>(line: &'a str, kind: &str) -> Option<(&'a str, u32, &'a str)> {
    let (place, text) = line.split_once(&format!(": {kind}: "))?;
    let mut fields = place.rsplitn(3, ':').skip(1);
    let (number, file) = (fields.next()?.parse().ok()?, fields.next()?);
    Some((file, number, text.trim()))
}

/// Drops the statement in GCC's internal form that some reasons end with.
fn shortened(reason: &str) -> String {
    let reason = reason.strip_prefix("not vectorized: ").unwrap_or(reason);
    let end = [": ", " _", " *", " = "].iter().filter_map(|it| reason.find(it)).min();
    reason[..end.unwrap_or(reason.len())].trim_end_matches(['.', ':']).into()
}

impl Remarks {
    pub fn parse(text: &str) -> Self {
        let (mut lines, mut remarks) = (text.lines(), Vec::new());
        while let Some(line) = lines.next() {
            let (file, line, reason, bytes) =
                match (split(line, "optimized"), split(line, "missed")) {
                    (Some((file, line, text)), _) if text.starts_with("loop vectorized") => (
                        file,
                        line,
                        None,
                        text.split(' ').find_map(|it| it.parse().ok()).unwrap_or(0),
                    ),
                    (_, Some((file, line, "couldn't vectorize loop"))) => {
                        let Some((_, reason)) =
                            lines.clone().next().and_then(|it| it.split_once("missed: "))
                        else {
                            continue;
                        };
                        (file, line, Some(shortened(reason)), 0)
                    }
                    _ => continue,
                };
            remarks.push(Remark { file: file.into(), line, reason, bytes });
        }
        Self(remarks)
    }

    /// GCC places a loop at its directive, its statement or a line of its body.
    fn of(&self, source: &SourceRange) -> impl Iterator<Item = &Remark> {
        let lines = source.line.saturating_sub(1)..=*source.span.end();
        let name = Path::new(&source.file).file_name();
        self.0
            .iter()
            .filter(move |it| lines.contains(&it.line) && Path::new(&it.file).file_name() == name)
    }

    /// The size of a loop's widest vectors, or 0 if it is scalar.
    pub fn vector_bytes(&self, source: &SourceRange) -> u32 {
        self.of(source).map(|it| it.bytes).max().unwrap_or(0)
    }

    pub fn reason(&self, source: &SourceRange) -> Option<&str> {
        let missed = self.of(source).filter(|it| it.reason.is_some());
        missed.min_by_key(|it| (it.line < source.line, it.line))?.reason.as_deref()
    }
}

#[test]
fn a_reason_follows_its_loop_and_loses_its_internal_statement() {
    let Remarks(remarks) = Remarks::parse(
        "a:b.c:4:9: missed: couldn't vectorize loop\n\
         a:b.c:6:2: missed: not vectorized: no vectype for stmt: _7 = *_6;\n scalar_type: double\n\
         a:b.c:9:5: optimized: loop vectorized using 32 byte vectors\n\
         a:b.c:9:5: optimized: basic block part vectorized using 16 byte vectors\n\
         a:b.c:12:1: missed: couldn't vectorize loop",
    );
    let found = Vec::from_iter(
        remarks.iter().map(|it| (&it.file[..], it.line, it.reason.as_deref(), it.bytes)),
    );
    assert_eq!(found, [("a:b.c", 4, Some("no vectype for stmt"), 0), ("a:b.c", 9, None, 32)]);
}
