//! Reads which family, lane and effort one of the server's rows belongs to.

use super::wire::ModelRow;
use crate::base::text;
use crate::conversation::choices::Effort;

/// The order that a metadata switch has when it is on.
const ON: i32 = 1;
/// The effort of a model whose thinking is only on or off.
const THINKING: Effort = Effort::High;

pub fn slug(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Speed {
    #[default]
    Standard,
    Fast,
    Ultrafast,
}

impl Speed {
    /// The speed that the last word of a uid or a name stands for.
    fn ending(name: &str) -> Self {
        let name = slug(name).replace("ultra-fast", "ultrafast");
        match name.rsplit('-').next() {
            Some("fast" | "priority" | "lightning") => Self::Fast,
            Some("ultrafast") => Self::Ultrafast,
            _ => Self::Standard,
        }
    }
}

#[derive(Default)]
pub struct Placing {
    family: String,
    pub effort: Option<Effort>,
    wide: bool,
    speed: Speed,
    /// Its effort comes from a thinking switch, so a sibling that says nothing has that switch off.
    pub switched_on: bool,
}

impl Placing {
    /// The family's name, and the lanes that it does not already end in.
    pub fn name(&self) -> String {
        let mut name = self.family.clone();
        if self.wide && !self.family.ends_with(" 1M") {
            name += " 1M";
        }
        if Speed::ending(&self.family) != self.speed {
            name += match self.speed {
                Speed::Standard => "",
                Speed::Fast => " Fast",
                Speed::Ultrafast => " Ultrafast",
            };
        }
        text::one_line(&name, 100)
    }

    /// The id of the same family with no lane.
    pub fn plain_id(&self) -> String {
        let mut words: Vec<_> = self.family.split_whitespace().collect();
        Self::default().take_lanes(&mut words);
        slug(&words.join(" "))
    }

    pub fn with_thinking_on(self) -> Self {
        Self {
            effort: Some(THINKING),
            switched_on: true,
            ..self
        }
    }

    /// Takes the words that name lanes off the end of a label.
    fn take_lanes(&mut self, words: &mut Vec<&str>) {
        while let [_, .., last] = words[..] {
            if slug(last) == "1m" {
                self.wide = true;
            } else if Speed::ending(last) != Speed::Standard {
                self.speed = Speed::ending(last);
            } else {
                return;
            }
            words.pop();
        }
    }

    /// Takes the one or two words that name an effort off the end of a label.
    fn take_effort(&mut self, words: &mut Vec<&str>) {
        for count in [2, 1] {
            let start = words.len().saturating_sub(count);
            if start > 0
                && let Some(effort) = effort(&words[start..].concat())
            {
                self.effort = Some(effort);
                words.truncate(start);
                return;
            }
        }
    }
}

/// `None` if the row names no family.
pub fn by_metadata(row: &ModelRow) -> Option<Placing> {
    let metadata = row.model_family_metadata.as_ref()?;
    let family = metadata.model_family_label.trim().to_owned();
    if family.is_empty() {
        return None;
    }

    let mut placing = Placing {
        family,
        speed: Speed::ending(&row.model_uid),
        ..Placing::default()
    };
    let mut thinking = None;
    for entry in &metadata.entries {
        let Some(value) = &entry.value else { continue };
        match slug(&entry.key).replace('-', "").as_str() {
            "effort" | "reasoningeffort" => placing.effort = effort(&value.name),
            "fastmode" | "speed" if Speed::ending(&value.name) == Speed::Ultrafast => {
                placing.speed = Speed::Ultrafast
            }
            "fastmode" | "speed" if value.order == ON && placing.speed == Speed::Standard => {
                placing.speed = Speed::Fast
            }
            "1mcontext" => placing.wide = value.order == ON,
            "thinking" => thinking = Some(value.order == ON),
            _ => {}
        }
    }
    Some(match (thinking, placing.effort) {
        (Some(false), _) => Placing {
            effort: Some(Effort::Off),
            ..placing
        },
        (Some(true), None) => placing.with_thinking_on(),
        _ => placing,
    })
}

/// A uid shows the lane, but misleads about the effort: `swe-1-7` is "SWE-1.7 Max".
pub fn by_label(row: &ModelRow) -> Placing {
    let label = if row.label.trim().is_empty() {
        &row.model_uid
    } else {
        &row.label
    };
    let mut words: Vec<_> = label.split_whitespace().collect();
    let mut placing = Placing {
        speed: Speed::ending(&row.model_uid),
        ..Placing::default()
    };
    // A lane may stand on either side of the effort.
    placing.take_lanes(&mut words);
    placing.take_effort(&mut words);
    placing.take_lanes(&mut words);
    Placing {
        family: words.join(" "),
        ..placing
    }
}

fn effort(name: &str) -> Option<Effort> {
    match slug(name).replace('-', "").as_str() {
        "none" | "nothinking" => Some(Effort::Off),
        word => word.parse().ok(),
    }
}
