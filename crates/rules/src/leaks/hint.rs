//! What the name of a column or field says of its values.

use crate::text::characters::{fold, is_accent, is_unspaced};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Hint {
    #[default]
    Unknown,
    Email,
    Phone,
    Card,
    /// A bank account, or a number that a state gives to a person.
    Account,
    Secret,
    UserName,
    FirstName,
    LastName,
    /// A person, by full name or by user name.
    Person,
    Street,
    Id,
    /// Numbers that count or label things, such as order numbers, barcodes and times.
    Serial,
    /// Values that many people share, such as towns, titles and enumerations.
    Shared,
}

/// Endings of a name without its separators. The first that fits decides.
const ENDINGS: &[(Hint, &str)] = &[
    (Hint::Email, "email emailaddress emailaddr mailaddress"),
    (Hint::Unknown, "ipaddress ipaddr remoteaddr remoteaddress"),
    (Hint::Id, "macaddress walletaddress licenseplate"),
    (
        Hint::Phone,
        "phone phonenumber phoneno phonenum mobilenumber mobileno telno contactnumber faxnumber \
         cellnumber telefon telefono telefone telefonnummer rufnummer",
    ),
    (
        Hint::Card,
        "cardnumber cardno cardnum creditcard ccnumber ccnum kartennummer",
    ),
    (
        Hint::Account,
        "accountnumber accountno accountnum acctno bankaccount kontonummer nationalid taxid \
         taxnumber socialsecuritynumber insurancenumber passportnumber passportno licensenumber \
         licencenumber driverslicense personnummer",
    ),
    (
        Hint::Secret,
        "apikey secretkey accesskey privatekey sessionkey sessionid passwordhash",
    ),
    (
        Hint::FirstName,
        "firstname givenname forename middlename vorname prenom voornaam primeironome",
    ),
    (
        Hint::LastName,
        "lastname familyname surname maidenname nachname familienname nomdefamille achternaam",
    ),
    (
        Hint::UserName,
        "username screenname nickname loginname benutzername gamertag",
    ),
    (
        Hint::Person,
        "fullname displayname realname legalname nameoncard nomcomplet nombrecompleto \
         nomecompleto",
    ),
    (Hint::Street, "addressline streetname"),
    (Hint::Shared, "postcode zipcode useragent filename hostname"),
];

/// Words that decide wherever they stand, unless a later word does.
const WORDS: &[(Hint, &str)] = &[
    (Hint::Email, "email mail correo courriel"),
    (
        Hint::Phone,
        "phone mobile telephone tel msisdn fax cell cellphone landline whatsapp handy mobil \
         movil celular portable telefon telefono telefone 电话 手机 電話 телефон",
    ),
    (Hint::Card, "card pan cc"),
    (
        Hint::Account,
        "iban bban ssn sin nino passport cpf dni nif nir bsn pesel aadhaar konto",
    ),
    (
        Hint::Secret,
        "password passwd pwd secret token salt credential cookie jwt passwort",
    ),
    (Hint::UserName, "login handle nick alias usuario pseudo"),
    (Hint::FirstName, "fname imie имя 名"),
    (
        Hint::LastName,
        "lname apellido cognome sobrenome nazwisko фамилия 姓",
    ),
    (
        Hint::Street,
        "street address addr strasse adresse anschrift direccion indirizzo endereco",
    ),
    (Hint::Serial, SERIALS),
    (Hint::Shared, SHARED),
];

const SERIALS: &str = "\
    order invoice sku ean upc gtin isbn barcode tracking shipment transaction txn trace span \
    sequence seq serial snowflake version build at time timestamp ts date day month year dob \
    birthday birthdate created updated expiry expires ttl epoch ms count amount total price \
    balance salary size lat latitude lon lng longitude";
const SHARED: &str = "\
    city town village county district region province state country place location birthplace \
    hometown nationality stadt ort wohnort land ville pays ciudad pais citta cidade miasto город \
    城市 zip plz postal title job occupation profession position role department team company \
    employer organization organisation org firm firma business merchant vendor supplier bank \
    school university store shop warehouse hotel product item brand model category genre tag \
    label color colour plan tier level status type kind method mode channel source currency \
    language locale timezone gender sex religion ethnicity diagnosis medication carrier provider \
    domain host file path app service device browser os platform event action campaign project \
    group course game movie song album book topic subject verified enabled format algorithm";
const PEOPLE: &str = "\
    user customer person people employee member patient contact author driver student subscriber \
    client guest rider passenger owner sender recipient buyer seller doctor tenant applicant \
    candidate holder cardholder payer payee beneficiary friend follower player teacher donor \
    mother father spouse kin manager reviewer assignee reporter by kunde cliente";
const NAMES: &str = "name nom nombre nome naam namn navn fio фио 姓名 氏名 名前 이름";
const IDS: &str = "id uuid guid no nr num number key ref code hash";
/// Members that hold the number which their container is named for, as in `card.number` and `phones.home`.
const NUMBER_MEMBERS: &str = "number no nr num value home work office primary main";

impl Hint {
    pub fn of(field_name: &str) -> Self {
        let words = words_of(field_name);
        let Some((last, earlier)) = words.split_last() else {
            return Self::Unknown;
        };

        let joined = words.concat();
        let joined = [joined.as_str(), joined.trim_end_matches('s')];
        let ends_name = |ending: &str| joined.iter().any(|name| name.ends_with(ending));
        let by_ending = ENDINGS
            .iter()
            .find(|(_, endings)| endings.split(' ').any(ends_name));
        if let Some((hint, _)) = by_ending {
            return *hint;
        }

        // The nearest earlier word says whose name or id it is: `product_name`, `order_id`.
        let subject = earlier.iter().rev().find_map(|word| Self::of_word(word));
        if is_in(NAMES, last) {
            return match subject {
                Some(Self::Shared | Self::Serial | Self::Street) => Self::Shared,
                Some(Self::UserName) => Self::UserName,
                _ => Self::Person,
            };
        }
        if is_in(IDS, last) {
            return match subject {
                Some(Self::Shared) if last == "code" => Self::Shared,
                None | Some(Self::Shared | Self::Person | Self::Street | Self::Email) => Self::Id,
                Some(subject) => subject,
            };
        }

        match (last.as_str(), earlier) {
            ("first" | "given", [] | [_]) if subject.is_none_or(Self::is_person) => Self::FirstName,
            ("last" | "family", [] | [_]) if subject.is_none_or(Self::is_person) => Self::LastName,
            // After an unknown word, as in `customer_note`, only an exact kind of value carries over.
            _ => Self::of_word(last)
                .or(subject.filter(|hint| matches!(hint, Self::Phone | Self::Secret)))
                .unwrap_or_default(),
        }
    }

    /// The hint of a column. A bare `name` in a table such as `products` need not be a person's.
    pub fn of_column(table: &str, column: &str) -> Self {
        let subject = table.split("_by_").next().unwrap_or(table);
        match Self::of_word(subject) {
            Some(Self::Shared) => Self::Shared.of_member(column, Self::of(column)),
            _ => Self::of(column),
        }
    }

    /// The hint of a field or key inside a value that has this hint. `own` is what its name says alone.
    pub fn of_member(self, name: &str, own: Self) -> Self {
        let is_among = |list: &str| list.split(' ').any(|word| word.eq_ignore_ascii_case(name));
        match self {
            Self::Phone | Self::Card | Self::Account if is_among(NUMBER_MEMBERS) => self,
            Self::Shared if is_among(NAMES) => Self::Unknown,
            _ => own,
        }
    }

    fn of_word(word: &str) -> Option<Self> {
        let listed = WORDS.iter().find(|(_, list)| is_in(list, word));
        let person = || is_in(PEOPLE, word).then_some(Self::Person);
        listed.map(|(hint, _)| *hint).or_else(person)
    }

    pub fn is_first_name(self) -> bool {
        self == Self::FirstName
    }

    pub fn is_last_name(self) -> bool {
        self == Self::LastName
    }

    pub(super) fn is_person(self) -> bool {
        matches!(self, Self::Person | Self::UserName)
    }
}

/// Whether the list has the word, or its singular.
fn is_in(list: &str, word: &str) -> bool {
    let is_plural_of = |known: &str| match word.strip_suffix("ies") {
        Some(stem) => known.strip_suffix('y') == Some(stem),
        None => matches!(word.strip_prefix(known), Some("s" | "es")),
    };
    list.split(' ')
        .any(|known| known == word || (known.len() > 2 && is_plural_of(known)))
}

/// The words of a name in snake or camel case, in small letters and without digits or accents.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if previous.is_lowercase() && c.is_uppercase() {
            spaced.push(' ');
        }
        if is_unspaced(c) {
            spaced.push(c);
        } else {
            fold(c, false, |part| {
                if !is_accent(part) {
                    spaced.push(part);
                }
            });
        }
        previous = c;
    }

    let words = spaced.split(|c: char| !c.is_alphabetic());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}
