//! Expands Slurm's short forms: `n[001-009,014]` for names, and `72(x2),36` for counts.

/// The limit on the hosts of a job.
pub const MAX_HOSTS: usize = 100_000;
const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("this [ is never closed")]
    UnclosedBracket,
    #[error("a job has {MAX_HOSTS} hosts at most")]
    TooManyHosts,
    #[error("a host's name has {MAX_NAME_BYTES} characters at most")]
    TooLong,
    #[error("expected a host's name")]
    NoName,
    #[error("a host's name cannot hold {0:?}")]
    BadCharacter(char),
    #[error("expected a number or a rising range such as 01-16, not {0:?}")]
    BadRange(String),
}

/// The names that one pattern stands for. It may have several pairs of brackets.
pub fn expand(pattern: &str) -> Result<Vec<String>, PatternError> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while !rest.is_empty() {
        let (endings, after) = match rest.strip_prefix('[') {
            Some(opened) => {
                let (ranges, after) =
                    opened.split_once(']').ok_or(PatternError::UnclosedBracket)?;
                (numbers(ranges)?, after)
            }
            None => {
                let (plain, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
                (vec![checked(plain)?.to_owned()], after)
            }
        };
        if names.len().saturating_mul(endings.len()) > MAX_HOSTS {
            return Err(PatternError::TooManyHosts);
        }
        if names[0].len() + endings[0].len() > MAX_NAME_BYTES {
            return Err(PatternError::TooLong);
        }
        names = names
            .iter()
            .flat_map(|name| endings.iter().map(move |end| format!("{name}{end}")))
            .collect();
        rest = after;
    }
    // A launcher or ssh would take a leading dash for an option.
    match pattern.is_empty() || pattern.starts_with('-') {
        true => Err(PatternError::NoName),
        false => Ok(names),
    }
}

fn checked(plain: &str) -> Result<&str, PatternError> {
    match plain.chars().find(|&letter| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter)) {
        Some(letter) => Err(PatternError::BadCharacter(letter)),
        None => Ok(plain),
    }
}

fn numbers(ranges: &str) -> Result<Vec<String>, PatternError> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number = |digits: &str| {
            digits.parse::<u32>().ok().filter(|_| digits.len() <= 10 && !digits.starts_with('+'))
        };
        let (from, to) = (number(first).zip(number(last)).filter(|(from, to)| from <= to))
            .ok_or_else(|| PatternError::BadRange(range.into()))?;
        if numbers.len() + (to - from) as usize >= MAX_HOSTS {
            return Err(PatternError::TooManyHosts);
        }
        numbers.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

/// Expands a list such as `72(x2),36`, which has one count for each host.
pub fn repeated_counts(text: &str) -> Option<Vec<u32>> {
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, times) = match item.split_once("(x") {
            Some((count, times)) => (count, times.strip_suffix(')')?.parse().ok()?),
            None => (item, 1),
        };
        if times > MAX_HOSTS - counts.len() {
            return None;
        }
        counts.extend(std::iter::repeat_n(count.parse::<u32>().ok()?, times));
    }
    Some(counts)
}
