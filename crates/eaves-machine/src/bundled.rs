//! The machine files that come with eaves.

macro_rules! bundle {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../machines/", $name, ".toml")))),*]
    };
}

const BUNDLED: [(&str, &str); 7] = bundle!(
    "westmere-ep",
    "sandybridge-ep-2680",
    "ivybridge-ep",
    "haswell-ep-2695v3",
    "skylake-sp-6148",
    "zen2-epyc-7452",
    "thunderx2-cn9980"
);

pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    BUNDLED.into_iter().map(|(name, _)| name)
}

pub(crate) fn text(name: &str) -> Option<&'static str> {
    BUNDLED.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, text)| text)
}
