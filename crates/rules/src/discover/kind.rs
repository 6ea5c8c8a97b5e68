//! The kinds of personal data that discovery tells apart.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Email,
    Phone,
    FirstName,
    LastName,
    FullName,
    Handle,
    Street,
    City,
    Postcode,
    BirthDate,
    IpAddress,
    Card,
    Account,
    NationalId,
    Secret,
    Prose,
}

impl Kind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Email => "e-mail addresses",
            Self::Phone => "phone numbers",
            Self::FirstName => "first names",
            Self::LastName => "last names",
            Self::FullName => "people's names",
            Self::Handle => "user names or device ids",
            Self::Street => "street addresses",
            Self::City => "the towns where people live",
            Self::Postcode => "postcodes",
            Self::BirthDate => "birth dates",
            Self::IpAddress => "IP addresses",
            Self::Card => "card numbers",
            Self::Account => "bank accounts",
            Self::NationalId => "national ids",
            Self::Secret => "passwords or tokens",
            Self::Prose => "text about people",
        }
    }

    pub fn can_be_number(self) -> bool {
        matches!(
            self,
            Self::Phone
                | Self::Card
                | Self::Account
                | Self::NationalId
                | Self::Postcode
                | Self::Secret
                | Self::BirthDate
        )
    }

    pub fn is_name(self) -> bool {
        matches!(self, Self::FirstName | Self::LastName | Self::FullName)
    }
}
