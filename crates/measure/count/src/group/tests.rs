//! Tests of the parser of group files.

use proptest::prelude::*;

use super::*;
use crate::seeded;

const TEXT: &str = "schema = 1\nsummary = \"Größe\"\n\n[metrics.b]\nformula = \"loads / stores\"\n[metrics.a]\nformula = \"\"\"\n2 *\n  loads\"\"\"\nunit = \"B\"\n";

fn gist(bytes: &[u8]) -> String {
    let group = Group::parse("G", None, bytes).unwrap();
    let metrics: Vec<_> = group
        .metrics
        .iter()
        .map(|metric| format!("{} = {} [{}]", metric.name, metric.text, metric.unit))
        .collect();
    format!("{}: {}; {}", group.summary, metrics.join(", "), group.shown[1].name)
}

#[test]
fn ordinary_variations_read_the_same() {
    let utf16 = |bom: [u8; 2], unit: fn(u16) -> [u8; 2]| {
        bom.into_iter().chain(TEXT.encode_utf16().flat_map(unit)).collect::<Vec<_>>()
    };
    for variant in [
        TEXT.into(),
        TEXT.replace('\n', "\r\n").into(),
        TEXT.replace('\n', "\r").into(),
        format!("\u{feff}{TEXT}").into(),
        TEXT.replace(" = ", "\t=\t").trim_end().into(),
        TEXT.replace("schema = 1", "").into(),
        TEXT.replace(" = ", "\u{a0}= ").into(),
        TEXT.replace("summary", "Summary")
            .replace("metrics.", "METRICS.")
            .replace("unit", "Unit")
            .into(),
        utf16([0xff, 0xfe], u16::to_le_bytes),
        utf16([0xfe, 0xff], u16::to_be_bytes),
    ] {
        assert_eq!(gist(&variant), "Größe: b = loads / stores [], a = 2 * loads [B]; stores");
    }
}

#[test]
fn latin_1_in_a_value_gives_a_warning_and_in_a_comment_none() {
    let latin_1 = |text: &str| Vec::from_iter(text.chars().map(|letter| letter as u8));
    let warnings = |bytes: &[u8]| Group::parse("G", Some("g.toml".into()), bytes).unwrap().warnings;
    assert!(gist(&latin_1(TEXT)).ends_with("e: b = loads / stores [], a = 2 * loads [B]; stores"));
    let [warning] = &warnings(&latin_1(TEXT))[..] else { panic!("expected one warning") };
    assert!(
        warning.contains("g.toml") && warning.contains("`iconv -f latin1 -t utf8`"),
        "{warning}"
    );
    assert!(warnings(&latin_1(&TEXT.replace("summary", "# summary"))).is_empty());
    assert!(warnings(TEXT.as_bytes()).is_empty());
}

#[test]
fn an_error_has_its_line_and_column() {
    for (from, to, expected) in [
        (
            "  loads",
            "  lods",
            "G:9:3: in the metric \"a\": there is no quantity \"lods\"; did you mean loads?",
        ),
        ("unit =", "units =", "G:10:1: unknown field `units`"),
        ("schema = 1", "schema = 2\nnew = 1", "G:1:10: this eaves reads groups of schema 1, not 2"),
        (
            "schema = 1",
            "show = [\"cycle\"]",
            "G:1:9: there is no quantity \"cycle\"; did you mean cycles?",
        ),
        ("metrics.b", "metrics.loads", "G:5:11: the metric \"loads\" has a quantity's name"),
        ("metrics.a", "metrics.b", "G:6:10: duplicate key"),
        ("unit = \"B\"", "unit = \"B\"\nUNIT = \"s\"", "G:11:1: duplicate key"),
        (
            "[metrics.b]",
            "[events]\nLoads = \"r1\"\n[metrics.b]",
            "G:5:9: in the event \"Loads\": it has a quantity's name",
        ),
        (
            "[metrics.b]",
            "[events]\nx = \"a:c\"\n[metrics.b]",
            "G:5:5: in the event \"x\": c needs a value",
        ),
        (TEXT, "", "G:1:1: it is empty: a group needs"),
    ] {
        let message =
            Group::parse("G", None, TEXT.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn deep_nesting_is_refused() {
    assert!(Group::parse("G", None, format!("show = {}", "[".repeat(500_000)).as_bytes()).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_file_gives_a_group_or_a_place(at in 0..TEXT.len(), cut in 0..8usize, junk in prop::collection::vec(any::<u8>(), 0..4)) {
        let mut bytes = TEXT.as_bytes().to_vec();
        bytes.splice(at..TEXT.len().min(at + cut), junk);
        match Group::parse("G", None, &bytes) {
            Ok(group) => prop_assert!(group.quantities().count() + group.metrics.len() > 0),
            Err(error) => prop_assert!(matches!(error, GroupError::Invalid(Mistake { line: 1..=16, column: 1.., .. })), "{}", error),
        }
    }
}
