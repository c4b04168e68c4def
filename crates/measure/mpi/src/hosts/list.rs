//! Slurm's short forms: `n[001-009,014]` for names, and `72(x2),36` for counts.

use super::MAX_HOSTS;

const MAX_NAME_BYTES: usize = 255;

/// The names that one pattern stands for. It may have several pairs of brackets.
pub fn expand(pattern: &str) -> Result<Vec<String>, String> {
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while !rest.is_empty() {
        let (endings, after) = match rest.strip_prefix('[') {
            Some(opened) => {
                let (ranges, after) = opened.split_once(']').ok_or("this [ is never closed")?;
                (numbers(ranges)?, after)
            }
            None => {
                let (plain, after) = rest.split_at(rest.find('[').unwrap_or(rest.len()));
                (vec![checked(plain)?.to_owned()], after)
            }
        };
        if names.len().saturating_mul(endings.len()) > MAX_HOSTS {
            return Err(too_many());
        }
        if names[0].len() + endings[0].len() > MAX_NAME_BYTES {
            return Err(format!("a host's name has {MAX_NAME_BYTES} characters at most"));
        }
        names = names
            .iter()
            .flat_map(|name| endings.iter().map(move |end| format!("{name}{end}")))
            .collect();
        rest = after;
    }
    // A launcher or ssh would take a leading dash for an option.
    match pattern.is_empty() || pattern.starts_with('-') {
        true => Err("expected a host's name".into()),
        false => Ok(names),
    }
}

pub fn too_many() -> String {
    format!("a job has {MAX_HOSTS} hosts at most")
}

fn checked(plain: &str) -> Result<&str, String> {
    match plain.chars().find(|&letter| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter)) {
        Some(letter) => Err(format!("a host's name cannot hold {letter:?}")),
        None => Ok(plain),
    }
}

fn numbers(ranges: &str) -> Result<Vec<String>, String> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number = |digits: &str| {
            digits.parse::<u32>().ok().filter(|_| digits.len() <= 10 && !digits.starts_with('+'))
        };
        let (from, to) = (number(first).zip(number(last)).filter(|(from, to)| from <= to))
            .ok_or_else(|| {
                format!("expected a number or a rising range such as 01-16, not {range:?}")
            })?;
        if numbers.len() + (to - from) as usize >= MAX_HOSTS {
            return Err(too_many());
        }
        numbers.extend((from..=to).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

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
