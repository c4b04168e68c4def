//! Tests of users' own groups, and of `eaves list`.

use eaves_testkit::run;

use crate::harness::{Stat, eaves, marked, stat};

const OWN: &str = "summary = \"Calls, doubled\"\n[metrics.twice]\nformula = \"2 * calls\"\n";

#[test]
fn a_group_is_found_by_path_and_in_the_configuration_directory() {
    let (program, config) = (marked(), tempfile::tempdir().unwrap());
    let file = config.path().join("eaves/groups/mine.toml");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, OWN).unwrap();
    std::fs::write(file.with_file_name("broken.toml"), "[metrics.x]\nformula = \"1 +\"").unwrap();

    assert_eq!(
        stat(&format!("-m -g {}", file.display()), &program, &["shapes"]).total("inner", "twice"),
        4.0
    );
    let by_name =
        Stat::new("-m -g Mine", &program, &["shapes"]).env("XDG_CONFIG_HOME", config.path());
    assert_eq!(by_name.run().succeeded().total("recursive", "twice"), 10.0);

    let listed = run(eaves("list groups").env("XDG_CONFIG_HOME", config.path())).succeeded().stdout;
    assert!(
        listed.lines().any(|line| line.contains("MINE") && line.contains("Calls, doubled")),
        "{listed}"
    );
    assert!(listed.contains("broken.toml:2:15:"), "{listed}");
}

#[test]
fn every_built_in_group_is_listed_with_a_description_and_runs() {
    let listed = run(&mut eaves("list groups --json")).succeeded().stdout_json();
    let groups = listed["groups"].as_array().unwrap();
    let mut files: Vec<_> = eaves_testkit::in_repository("groups")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name())
        .collect();
    files.sort();
    assert_eq!(
        groups
            .iter()
            .map(|group| format!("{}.toml", group["name"].as_str().unwrap()))
            .collect::<Vec<_>>(),
        files.iter().map(|file| file.to_str().unwrap()).collect::<Vec<_>>()
    );
    for group in groups {
        assert!(group["summary"] != "" && group["description"] != "");
        let report = stat(&format!("-g {}", group["name"].as_str().unwrap()), "true", &[]);
        for quantity in group["quantities"].as_array().unwrap() {
            let name = quantity["name"].as_str().unwrap();
            assert_eq!(
                quantity["source"], report.json["figures"][name]["source"],
                "the list promises what a run gives"
            );
        }
    }
}

#[test]
fn a_group_in_latin_1_counts_and_gives_a_warning() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("old.toml");
    std::fs::write(&file, [b"description = \"Gr\xf6\xdfe\"\n", OWN.as_bytes()].concat()).unwrap();
    let report = stat(&format!("-m -g {}", file.display()), marked(), &["shapes"]).succeeded();
    assert_eq!(report.total("inner", "twice"), 4.0);
    assert!(report.warning("iconv -f latin1 -t utf8").contains(file.to_str().unwrap()));
}

#[test]
fn an_endless_file_is_refused() {
    assert!(run(&mut eaves("stat -g /dev/zero true")).stderr.contains("limit of 1 MiB"));
}

#[test]
fn the_manual_defines_every_quantity() {
    let manual = std::fs::read_to_string(eaves_testkit::in_repository("docs/groups.md")).unwrap();
    for quantity in
        run(&mut eaves("list quantities --json")).succeeded().stdout_json()["quantities"]
            .as_array()
            .unwrap()
    {
        assert!(
            manual.contains(&format!("`{}`", quantity["name"].as_str().unwrap())),
            "{quantity}"
        );
    }
}
