//! The event lists of Linux's `perf`, from Debian's source package. eaves takes no code from them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

pub const PACKAGE: &str = "linux-source-6.12";

/// Unpacks `tools/perf/pmu-events/arch` below `cache`, once. `None` if the package is missing.
pub fn unpack(cache: &str) -> Option<PathBuf> {
    let archive = PathBuf::from(format!("/usr/src/{PACKAGE}.tar.xz"));
    let dir = Path::new(cache).join(format!("{PACKAGE}-{}", archive.metadata().ok()?.len()));
    let lock = std::fs::File::create(Path::new(cache).join("kernel-events.lock")).unwrap();
    lock.lock().unwrap();
    if !dir.exists() {
        let draft = tempfile::tempdir_in(cache).unwrap();
        let mut tar = Command::new("tar");
        tar.arg("-xf").arg(archive).arg("-C").arg(draft.path()).arg("--strip-components=5");
        crate::run(tar.arg(format!("{PACKAGE}/tools/perf/pmu-events/arch"))).succeeded();
        std::fs::rename(draft.keep(), &dir).unwrap();
    }
    Some(dir)
}

fn entries(dir: &Path) -> Vec<Value> {
    let files = dir.read_dir().unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
    let lists =
        files.flatten().filter(|file| file.path().extension().is_some_and(|end| end == "json"));
    let read = |path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    lists.filter_map(|file| read(file.path()).as_array().cloned()).flatten().collect()
}

/// Normalises an event name to capitals, with `_` before each mask.
pub fn folded(name: &str) -> String {
    name.to_uppercase().replace(['.', ':'], "_")
}

/// One processor's events by folded name. `model` is a directory such as `x86/skylakex`, and `core`
/// the PMU to take of a hybrid processor's.
pub fn of_model(arch: &Path, model: &str, core: &str) -> HashMap<String, Value> {
    assert!(arch.join(model).is_dir(), "{PACKAGE} has no {model}: name a list in `model_of`");
    let name = |entry: &Value, key| entry[key].as_str().map(folded);
    let standard: HashMap<_, _> = (entries(&arch.join("arm64")).into_iter())
        .filter_map(|entry| Some((name(&entry, "EventName")?, entry)))
        .collect();
    let is_other_core = |entry: &Value| {
        entry["Unit"].as_str().is_some_and(|unit| unit.starts_with("cpu_") && unit != core)
    };
    (entries(&arch.join(model)).into_iter().filter(|entry| !is_other_core(entry)))
        .filter_map(|entry| match name(&entry, "ArchStdEvent") {
            Some(name) => Some((name.clone(), standard.get(&name)?.clone())),
            None => Some((name(&entry, "EventName")?, entry)),
        })
        .collect()
}

/// A field's first number, or 0.
pub fn field(entry: &Value, key: &str) -> u64 {
    let text = entry[key].as_str().unwrap_or("0").split(',').next().unwrap().trim().to_lowercase();
    text.strip_prefix("0x")
        .map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16))
        .unwrap()
}

/// Linux's directory for one of eaves's tables. A processor that Linux lacks gets its nearest relative's.
pub fn model_of(table: &str) -> String {
    let x86 = match table {
        "a64fx" => return "arm64/fujitsu/a64fx".into(),
        "neoverse-n1" | "neoverse-v1" => return format!("arm64/arm/{table}"),
        _ if table.starts_with("neoverse") => return "arm64/arm/neoverse-n2-v2".into(),
        _ if table.starts_with("zen") => return format!("x86/amd{}", &table[..4]),
        "sandybridge-ep" => "jaketown",
        "ivybridge-ep" => "ivytown",
        "cascadelake" => "cascadelakex",
        // Arrow Lake has the same cores, and no directory yet.
        "arrowlake-p" | "arrowlake-e" => "lunarlake",
        _ if table.ends_with("-ep") || table.ends_with("-sp") => {
            &format!("{}x", &table[..table.len() - 3])
        }
        _ => table.split('-').next().unwrap(),
    };
    format!("x86/{x86}")
}
