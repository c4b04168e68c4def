//! Lists the files of `cpus/`, so that a new processor takes nothing but its file.

fn main() {
    eaves_build::watch(&["cpus"]);
    let files = eaves_build::workspace().join("cpus").read_dir().expect("the workspace has cpus/");
    let mut paths: Vec<_> = files.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|end| end == "toml"));
    paths.sort();
    let entries = paths.iter().map(|path| {
        format!("({:?}, include_str!({path:?})),\n", path.file_stem().unwrap_or_default())
    });
    let list = format!("&[\n{}]", entries.collect::<String>());
    std::fs::write(eaves_build::out_dir().join("tables.rs"), list)
        .expect("the target directory is writable");
}
