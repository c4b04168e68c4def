//! The user's cache directory, and the embedded files that eaves unpacks there for programs to load.

use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use eaves_result::Problem;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

/// A file that is built into eaves.
pub struct Embedded {
    /// The path relative to the bundle's directory.
    pub path: &'static str,
    pub contents: &'static [u8],
}

/// Files that are unpacked together, into a directory named after their contents.
pub struct Bundle {
    pub name: &'static str,
    pub files: &'static [Embedded],
}

/// No directory can serve as the cache.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct CacheError(pub Problem);

/// Calls `write` with each directory that may serve as the cache, until it succeeds. `what` names
/// the files in the error.
pub fn write_to_cache<T>(
    what: &'static str,
    write: impl Fn(&Path) -> io::Result<T>,
) -> Result<T, CacheError> {
    let mut cause = format!("found no directory for the {what} files");
    for cache in candidate_directories() {
        match prepare(&cache).and_then(|()| write(&cache)) {
            Ok(written) => return Ok(written),
            Err(error) => cause += &format!("\n  {}: {error}", cache.display()),
        }
    }
    let remedy = "set EAVES_CACHE to a directory that allows execution, and is your own or root's with mode 1777";
    Err(CacheError(Problem::new(cause, remedy)))
}

/// Finds a file that [`write_to_cache`] has stored.
pub fn find_in_cache(name: &str) -> Option<PathBuf> {
    let cache = candidate_directories()
        .into_iter()
        .find(|dir| dir.join(name).exists() && prepare(dir).is_ok())?;
    Some(cache.join(name))
}

impl Bundle {
    /// Returns the directory that holds the files, unpacking them if they are not there yet.
    pub fn unpack(&self) -> Result<PathBuf, CacheError> {
        write_to_cache(self.name, |cache| self.unpack_into(cache))
    }

    fn unpack_into(&self, cache: &Path) -> io::Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        self.files.iter().for_each(|file| (file.path, file.contents).hash(&mut hasher));
        let dir = cache.join(format!("{}-{:016x}", self.name, hasher.finish()));
        for file in self.files {
            let path = dir.join(file.path);
            if !path.metadata().is_ok_and(|found| found.len() == file.contents.len() as u64) {
                write_whole(&path, file.contents)?;
            }
        }
        Ok(dir)
    }
}

/// A file appears under its name only when it is complete, so runs may unpack at the same time.
fn write_whole(path: &Path, contents: &[u8]) -> io::Result<()> {
    let parent = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    eaves_output::put(path, 0o700, contents)
}

fn candidate_directories() -> Vec<PathBuf> {
    let from_env = |name| std::env::var_os(name).filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let own = format!("eaves-{}", geteuid());
    if let Some(chosen) = from_env("EAVES_CACHE") {
        let chosen = std::path::absolute(&chosen).unwrap_or(chosen);
        return vec![if is_shared_and_sticky(&chosen) { chosen.join(own) } else { chosen }];
    }
    // `sudo` may keep a user's variables. That user could swap root's files, and could not remove them.
    let personal =
        |name| from_env(name).filter(|dir| !geteuid().is_root() || is_owned_by_root(dir));
    let home_cache = personal("XDG_CACHE_HOME").or_else(|| Some(personal("HOME")?.join(".cache")));
    let mut caches: Vec<_> = [
        home_cache.map(|dir| dir.join("eaves")),
        personal("XDG_RUNTIME_DIR").map(|dir| dir.join("eaves")),
        Some(std::env::temp_dir().join(&own)),
        Some(Path::new("/var/tmp").join(&own)),
        Some(Path::new("/dev/shm").join(&own)),
    ]
    .into_iter()
    .flatten()
    .collect();
    caches.retain(|dir| dir.is_absolute());
    caches
}

/// Whether the directory is root's and sticky, like `/tmp`, so that no user can replace another's files.
fn is_shared_and_sticky(dir: &Path) -> bool {
    dir.metadata().is_ok_and(|dir| dir.uid() == 0 && dir.mode() & nix::libc::S_ISVTX != 0)
}

/// Whether root owns the directory, or its nearest existing ancestor.
fn is_owned_by_root(dir: &Path) -> bool {
    dir.ancestors().find_map(|dir| dir.metadata().ok()).is_some_and(|dir| dir.uid() == 0)
}

/// Programs load code from the cache, so nobody else may be able to write there.
fn prepare(cache: &Path) -> io::Result<()> {
    let refuse = |why: &str| Err(io::Error::other(why));
    if cache.as_os_str().as_bytes().iter().any(|byte| b" \t\n:;'\"$".contains(byte)) {
        return refuse("LD_PRELOAD cannot hold a path with blanks, quotes, ':', ';' or '$'");
    }
    DirBuilder::new().recursive(true).mode(0o700).create(cache)?;
    let (link, dir) = (cache.symlink_metadata()?, cache.metadata()?);
    if [link.uid(), dir.uid()] != [geteuid().as_raw(); 2] {
        return refuse("it belongs to another user");
    }
    if dir.mode() & 0o022 != 0 {
        return refuse("other users can write to it");
    }
    if statvfs(cache)?.flags().contains(FsFlags::ST_NOEXEC) {
        return refuse("it is mounted noexec");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    const BUNDLE: Bundle =
        Bundle { name: "test", files: &[Embedded { path: "lib/a", contents: b"abc" }] };

    #[test]
    fn a_truncated_file_is_unpacked_again() {
        let cache = tempfile::tempdir().unwrap();
        let file = BUNDLE.unpack_into(&cache.path().join("c")).unwrap().join("lib/a");
        fs::write(&file, "a").unwrap();
        BUNDLE.unpack_into(&cache.path().join("c")).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"abc");
    }

    #[test]
    fn other_contents_get_another_directory() {
        let cache = tempfile::tempdir().unwrap();
        let cache = cache.path().join("c");
        let newer = Bundle { name: "test", files: &[Embedded { path: "lib/a", contents: b"abd" }] };
        assert_ne!(BUNDLE.unpack_into(&cache).unwrap(), newer.unpack_into(&cache).unwrap());
    }

    #[test]
    fn a_cache_that_others_can_write_to_is_refused() {
        let cache = tempfile::tempdir().unwrap();
        fs::set_permissions(cache.path(), fs::Permissions::from_mode(0o777)).unwrap();
        let refusal = prepare(cache.path()).unwrap_err();
        assert_eq!(refusal.to_string(), "other users can write to it");
    }
}
