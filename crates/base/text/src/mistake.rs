//! An error in a user's file, shown with its line, column and an excerpt.

/// How much of a long line is shown on each side of the mistake, in characters.
const CONTEXT: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{file}:{line}:{column}: {problem}\n    {excerpt}")]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub problem: String,
    /// The line, and a caret under the column.
    excerpt: String,
}

impl Mistake {
    /// `offset` counts bytes from the start of `text`.
    pub fn new(file: &str, text: &str, offset: usize, problem: impl Into<String>) -> Self {
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let lead: Vec<char> = before.rsplit('\n').next().unwrap_or_default().chars().collect();
        let shown_lead = &lead[lead.len().saturating_sub(CONTEXT)..];
        let rest = after.chars().take_while(|&character| character != '\n').take(CONTEXT);
        let blanked =
            |character: char| if crate::is_unprintable(character) { ' ' } else { character };
        let shown: String = shown_lead.iter().copied().chain(rest).map(blanked).collect();
        let problem = match () {
            () if text.trim().is_empty() => format!("it is empty: {}", problem.into()),
            () if shown.starts_with("```") => {
                "this is a Markdown code fence; remove it and the closing one".into()
            }
            () => problem.into(),
        };
        Self {
            file: file.to_owned(),
            line: before.matches('\n').count() + 1,
            column: lead.len() + 1,
            problem: problem.chars().take(500).map(blanked).collect(),
            excerpt: format!("{}\n    {}^", shown.trim_end(), " ".repeat(shown_lead.len())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_characters_and_the_caret_stays_under_the_place() {
        let shown = Mistake::new("f", "one\n\té = ?\nthree", 10, "why").to_string();
        assert_eq!(shown, "f:2:6: why\n     é = ?\n         ^");
    }

    #[test]
    fn a_long_line_is_cut() {
        assert!(Mistake::new("f", &"x".repeat(9999), 5000, "why").to_string().len() < 250);
    }
}
