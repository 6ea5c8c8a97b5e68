//! The kinds of personal data that discovery tells apart.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Email,
    Phone,
    FirstName,
    LastName,
    FullName,
    Handle,
    /// An id that a device or another system gave to a person.
    ForeignId,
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
    /// The hash of an address, a phone number or a user name.
    Digest,
    /// Whatever the schema declares `MASKED WITH`.
    Declared,
}

impl Kind {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Email => "e-mail addresses",
            Self::Phone => "phone numbers",
            Self::FirstName => "first names",
            Self::LastName => "last names",
            Self::FullName => "people's names",
            Self::Handle => "user names",
            Self::ForeignId => "people's ids in other systems",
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
            Self::Digest => "hashes of personal data",
            Self::Declared => "personal data",
        }
    }

    pub fn can_be_number(self) -> bool {
        matches!(
            self,
            Self::Phone
                | Self::Card
                | Self::Account
                | Self::NationalId
                | Self::ForeignId
                | Self::Postcode
                | Self::Secret
                | Self::BirthDate
        )
    }

    /// Whether people log in by such a value.
    pub fn is_login(self) -> bool {
        matches!(self, Self::Email | Self::Phone | Self::Handle)
    }

    pub fn is_like(self, other: Self) -> bool {
        self == other || (self.is_name() && other.is_name())
    }

    pub fn is_name(self) -> bool {
        matches!(self, Self::FirstName | Self::LastName | Self::FullName)
    }
}

/// Why a leaf may be personal, though nothing shows that it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    FreeText,
    /// It may hold addresses, phone numbers or user names.
    Login,
    Picture,
    Sensitive,
    Coordinate,
    /// Text in a person's record that nothing shows to be harmless.
    Unexplained,
    /// Bytes or an embedding.
    Unreadable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    Personal(Kind),
    Doubtful(Doubt),
    /// Harmless in the sample, but other rows could hold any text.
    OpenText,
    Harmless,
}
