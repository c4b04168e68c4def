//! Tests each kind of hand-written file with other line endings and encodings, and with typos.

use eaves_testkit::in_repository;

use crate::{MODEL, assert_refused, capped, stored};

fn kerncraft() -> String {
    std::fs::read_to_string(in_repository("tests/data/kerncraft-machine.yml")).unwrap()
}

#[test]
fn line_endings_byte_order_marks_and_encodings_read_the_same() {
    let ptt = std::fs::read_to_string(in_repository("tests/programs/likwid/seven.ptt")).unwrap();
    let hosts = "mpirun -n 3 --dry-run --json --launcher srun --root $STORED/snapshot.json -f";
    for (command, name, text) in [
        ("list groups --json", "f.toml", stored("group.toml")),
        ("bench --asm", "f.kernel", stored("smooth.kernel")),
        ("machine --json --show", "f.toml", stored("machine.toml")),
        ("machine --json --show", "f.yml", kerncraft()),
        (hosts, "f.txt", "# two\na slots=2\nb:1\n".into()),
        (
            MODEL,
            "f.c",
            "#define X \\\n 2\ndouble a[n]; // é\nfor (int i = 0; i < n; i++) a[i] *= X;\n".into(),
        ),
        (
            MODEL,
            "f.f",
            "      REAL A(N)\nC é\n      DO 1 I=1,N\n    1 A(I)=\n     & 2*A(I)\n      END\n"
                .into(),
        ),
        (
            "likwid perfctr -H -g",
            "f.txt",
            "SHORT a\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\nLONG\nb\n".into(),
        ),
        ("likwid bench -l", "f.ptt", ptt),
    ] {
        let read =
            |bytes: Vec<u8>| capped(&format!("{command} ./{name}"), name, bytes).succeeded().stdout;
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let plain = read(text.trim_end().into());
        for saved in
            [windows.into_bytes(), wide, text.replace('\n', "\r").replace(' ', "\u{a0}").into()]
        {
            assert_eq!(read(saved), plain, "{command}");
        }
    }
}

#[test]
fn a_typo_is_reported_and_never_read_as_something_else() {
    let yaml = |old: &str, new: &str| ("machine --show", kerncraft().replacen(old, new, 1));
    for ((command, text), cause) in [
        (
            ("list groups", format!("```toml\n{}```", stored("group.toml"))),
            "1:8: this is a Markdown code fence",
        ),
        (("list groups", "schema = '1'".into()), "expected a whole number"),
        (("machine --show", "\n".into()), "it is empty"),
        (
            (
                "machine --show",
                stored("machine.toml").replacen("per_cycle = ", "per_cycle = 1e-300, x = ", 1),
            ),
            "from 1e-9",
        ),
        (yaml("overlap: true", "overlap: ture"), "expected true or false"),
        (yaml("clock: 2.0 GHz", "clock: 0.001 Hz"), "per cycle is impossible"),
        (yaml("ways: 8", "ways: 8.5"), "expected a whole number"),
        (yaml("NUMA domains per socket: ", "NUMA domains per socket: x"), "expected a number"),
        (
            yaml("NUMA domains per socket: ", "NUMA domains per socket: 99"),
            "more sockets or NUMA nodes than cores",
        ),
    ] {
        assert_refused(&capped(&format!("{command} ./f"), "f", text), cause);
    }
}
