//! What the kernel would do with a file: which ELF image it would load, and how that is linked.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// The kernel reads this much of a `#!` line, and follows this many of them.
const HEAD_BYTES: u64 = 256;
const MAX_INTERPRETERS: usize = 5;

#[cfg(target_arch = "x86_64")]
const NATIVE_MACHINE: u16 = libc::EM_X86_64;
#[cfg(target_arch = "aarch64")]
const NATIVE_MACHINE: u16 = libc::EM_AARCH64;

/// How the image that ends up running is linked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Linkage {
    /// It goes through the dynamic loader, so a preload reaches it.
    Dynamic,
    Static,
    /// It is unreadable, or not a 64-bit ELF file for this processor.
    Foreign,
}

/// The ELF file that the kernel loads for a command, and the arguments that it gets.
pub(crate) struct Image {
    pub path: PathBuf,
    pub args: Vec<OsString>,
}

/// Follows the `#!` lines of scripts to their interpreter.
pub(crate) fn image(path: &Path, args: &[OsString]) -> Image {
    let (mut path, mut args) = (path.to_owned(), args.to_vec());
    for _ in 0..MAX_INTERPRETERS {
        let Some(mut words) = head(&path).as_deref().and_then(interpreter_line) else {
            break;
        };
        let interpreter = PathBuf::from(&words[0]);
        words.push(std::mem::replace(&mut path, interpreter).into());
        args.splice(..1, words);
    }
    Image { path, args }
}

fn head(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = File::open(path).ok()?;
    file.take(HEAD_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Returns the interpreter and its one optional argument. As in a shell, `/bin/sh` runs a script
/// that has no `#!` line.
fn interpreter_line(head: &[u8]) -> Option<Vec<OsString>> {
    let line = head.split(|&byte| byte == b'\n').next()?;
    let Some(line) = line.strip_prefix(b"#!") else {
        return (!head.contains(&0)).then(|| vec!["/bin/sh".into()]);
    };
    let blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let words: Vec<OsString> = trim(line, blank)
        .splitn(2, blank)
        .map(|word| OsStr::from_bytes(trim(word, blank)).to_owned())
        .collect();
    (!words[0].is_empty()).then_some(words)
}

// `trim_ascii` would remove a carriage return, which the kernel takes as part of the name.
fn trim(text: &[u8], blank: impl Fn(&u8) -> bool) -> &[u8] {
    let start = text.iter().position(|b| !blank(b)).unwrap_or(text.len());
    let end = text.iter().rposition(|b| !blank(b)).map_or(start, |i| i + 1);
    &text[start..end]
}

/// Whether the file is text with no `#!` line, which the kernel refuses and shells run themselves.
pub(crate) fn is_bare_script(path: &Path) -> bool {
    head(path).is_some_and(|head| !head.starts_with(b"#!") && !head.contains(&0))
}

pub(crate) fn linkage(image: &Path) -> Linkage {
    match has_loader(image) {
        Some(true) => Linkage::Dynamic,
        Some(false) => Linkage::Static,
        None => Linkage::Foreign,
    }
}

fn has_loader(image: &Path) -> Option<bool> {
    fn field<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }
    let file = File::open(image).ok()?;
    if field(&file, 0)? != *b"\x7fELF\x02"
        || u16::from_le_bytes(field(&file, 18)?) != NATIVE_MACHINE
    {
        return None;
    }
    let table = u64::from_le_bytes(field(&file, 32)?);
    let entry_bytes = u64::from(u16::from_le_bytes(field(&file, 54)?));
    for entry in 0..u64::from(u16::from_le_bytes(field(&file, 56)?)) {
        if u32::from_le_bytes(field(&file, table.checked_add(entry * entry_bytes)?)?)
            == libc::PT_INTERP
        {
            return Some(true);
        }
    }
    Some(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_an_interpreter_line_is_one_argument() {
        let words = interpreter_line(b"#! /usr/bin/env\t-S a b \nrest").unwrap();
        assert_eq!(words, ["/usr/bin/env", "-S a b"]);
        assert_eq!(interpreter_line(b"#!/bin/sh\r\n").unwrap(), ["/bin/sh\r"]);
        assert_eq!(interpreter_line(b"echo hi\n").unwrap(), ["/bin/sh"]);
        assert_eq!(interpreter_line(b"\x7fELF\x02\x01\0"), None);
        assert_eq!(interpreter_line(b"#!  \n"), None);
    }

    #[test]
    fn a_script_becomes_an_argument_of_its_interpreter() {
        let dir = tempfile::tempdir().unwrap();
        let script = dir.path().join("job");
        std::fs::write(&script, "#!/bin/sh -e\n").unwrap();
        let Image { path: image, args } = image(&script, &["job".into(), "a b".into()]);
        assert_eq!(image, Path::new("/bin/sh"));
        assert_eq!(args, ["/bin/sh", "-e", script.to_str().unwrap(), "a b"]);
        assert_eq!(linkage(&script), Linkage::Foreign);
    }
}
