//! Finds what this host offers a program: huge pages, and other allocators.

use std::path::PathBuf;

use eaves_topo::{Machine, Root};
use eaves_tune::Host;

const ALLOCATORS: [(&str, &[&str]); 3] = [
    ("jemalloc", &["libjemalloc.so.2"]),
    ("TCMalloc", &["libtcmalloc_minimal.so.4", "libtcmalloc.so.4"]),
    ("mimalloc", &["libmimalloc.so.3", "libmimalloc.so.2"]),
];

pub fn describe<'a>(machine: &'a Machine, root: &Root) -> Host<'a> {
    let own = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let usual =
        [&format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH), "/usr/lib64", "/usr/local/lib"]
            .map(PathBuf::from);
    let directories =
        Vec::from_iter(std::env::split_paths(&own).filter(|it| it.is_absolute()).chain(usual));
    let installed = |(name, files): (&'static str, &[&str])| {
        let mut paths =
            files.iter().flat_map(|file| directories.iter().map(move |it| it.join(file)));
        let path = paths.find(|it| it.is_file())?.into_os_string().into_string().ok()?;
        // The loader would split such a path.
        (!path.contains([' ', ':'])).then_some((name, path))
    };
    let modes = root.text("/sys/kernel/mm/transparent_hugepage/enabled");
    Host {
        machine,
        offers_huge_pages: modes.is_ok_and(|it| it.contains("[madvise]")),
        allocators: ALLOCATORS.into_iter().filter_map(installed).collect(),
    }
}
