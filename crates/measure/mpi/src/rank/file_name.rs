//! Expands the placeholders in the name of a rank's file: `%r`, `%h`, `%j`, `%p` and `%%`.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use super::Rank;

#[derive(Debug, PartialEq, Eq)]
pub struct FileName {
    pub path: PathBuf,
    /// Whether the pattern had `%r`.
    pub has_rank: bool,
    /// Whether the pattern had a placeholder, so that its directory cannot be expected to exist.
    pub had_placeholder: bool,
}

impl FileName {
    /// Outside a launcher the rank is 0. A `%` before anything else stays as it is.
    pub fn expand(pattern: &Path, rank: Option<&Rank>) -> Self {
        let (mut path, mut has_rank) = (Vec::new(), false);
        let mut rest = pattern.as_os_str().as_bytes();
        while let [first, after @ ..] = rest {
            let value = match rest {
                [b'%', b'r', ..] => {
                    has_rank = true;
                    Some(rank.map_or(0, |rank| rank.rank).to_string())
                }
                [b'%', b'h', ..] => {
                    Some(rank.map_or_else(crate::hosts::host_name, |rank| rank.host.clone()))
                }
                [b'%', b'j', ..] => {
                    let job = rank.map_or_else(
                        || super::scheduler_job(&crate::variable),
                        |rank| rank.job.clone(),
                    );
                    Some(job.unwrap_or("nojob".into()))
                }
                [b'%', b'p', ..] => Some(std::process::id().to_string()),
                [b'%', b'%', ..] => Some("%".into()),
                _ => None,
            };
            rest = &after[usize::from(value.is_some())..];
            path.extend(value.map_or(vec![*first], |value| value.replace('/', "_").into_bytes()));
        }
        let path = PathBuf::from(OsString::from_vec(path));
        Self { had_placeholder: path != pattern, path, has_rank }
    }

    /// `out.json` becomes `out.3.json`.
    pub fn with_rank(&self, rank: u32) -> PathBuf {
        let mut name = self.path.file_stem().unwrap_or_default().to_owned();
        name.push(format!(".{rank}"));
        if let Some(extension) = self.path.extension() {
            name.extend([".".as_ref(), extension]);
        }
        self.path.with_file_name(name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn expand(pattern: &str) -> FileName {
        let (host, job) = ("n%r".into(), Some("a/b".into()));
        let rank =
            Rank { rank: 3, size: 4, local_rank: None, local_size: None, host, job, step: None };
        FileName::expand(pattern.as_ref(), Some(&rank))
    }

    #[test]
    fn values_are_neither_expanded_again_nor_directories() {
        let expected =
            FileName { path: "a_b/n%r.3.%r.5%x%".into(), has_rank: true, had_placeholder: true };
        assert_eq!(expand("%j/%h.%r.%%r.5%x%"), expected);
        assert!(!expand("%%r").has_rank);
        assert_eq!(expand("d.e/out.json").with_rank(3), Path::new("d.e/out.3.json"));
        assert_eq!(expand("d.e/out").with_rank(3), Path::new("d.e/out.3"));
    }

    proptest! {
        #![proptest_config(eaves_testkit::seeded())]

        #[test]
        fn doubling_protects_any_name(name in "[%rhjpé./]{0,12}") {
            prop_assert_eq!(expand(&name.replace('%', "%%")).path.into_os_string(), OsString::from(name));
        }
    }
}
