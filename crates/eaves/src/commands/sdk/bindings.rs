//! The bindings, and what build systems read, as they lie under a prefix.

use super::prefix::Prefix;

macro_rules! files {
    ($($source:literal in $directory:literal: $($name:literal),+;)+) => {
        &[$($((
            concat!($directory, "/", $name),
            include_str!(concat!("../../../../../bindings/", $source, "/", $name)),
        )),+),+]
    };
}

const FILES: &[(&str, &str)] = files! {
    "cmake" in "lib/cmake/eaves": "eavesConfig.cmake", "eavesConfigVersion.cmake";
    "pkgconfig" in "lib/pkgconfig": "eaves.pc";
    "python" in "share/eaves/python": "pyproject.toml", "src/eaves/__init__.py",
        "src/eaves/_markers.py", "src/eaves/_report.py", "src/eaves/_results.py", "src/eaves/py.typed";
    "rust" in "share/eaves/rust": "Cargo.toml", "build.rs", "src/lib.rs", "src/stub.rs",
        "examples/triad.rs", "c/eaves.h", "c/load.c", "c/markers.c", "c/runtime.h";
};

pub fn install(prefix: &Prefix) -> anyhow::Result<()> {
    FILES.iter().try_for_each(|(path, text)| {
        let text = text.replace("@EAVES_VERSION@", env!("CARGO_PKG_VERSION"));
        prefix.write(path, text.as_bytes()).map(drop)
    })
}
