//! What a column's name suggests.

use super::kind::Kind;

const PEOPLE: &str = "\
    user customer person people employee member patient contact author account profile driver \
    student subscriber client guest rider passenger owner sender recipient buyer seller staff \
    doctor tenant applicant candidate holder cardholder friend follower player teacher traveler \
    donor lead mother father spouse kin manager reviewer billing shipping";
const THINGS: &str = "\
    product video item article movie song album track book category tag device sensor metric \
    service app plan course game team warehouse store file table job task role group channel \
    project brand model country currency language feature setting config template campaign \
    catalog hotel room event type topic queue bucket region station";
const HARMLESS: &str = "\
    id uuid status state type kind category currency country language locale timezone tz version \
    sku code color colour size unit brand model title tag label role level plan tier format \
    method source channel region bucket day month year date time at slug genre flag mode \
    platform os browser event action metric sensor topic scope provider carrier path etag \
    checksum isbn priority severity stage department";
const PROSE: &str = "\
    comment note message body bio about feedback review text content remark subject signature \
    memo query";
const SENSITIVE: &str = "\
    gender sex ethnicity race religion salary income diagnosis allergy medication nationality \
    age latitude longitude lat lon lng geo location avatar photo picture fingerprint biometric \
    face answer";
/// A name that ends in one of these is about the thing before it, and does not hold it.
const QUALIFIERS: &str = "\
    count type kind status verified enabled confirmed at time ts length format algorithm version \
    expiry expires ttl flag optin template provider brand domain country";

/// Names without their separators: the first list must end a name, and the second must be a word in
/// it.
const KINDS: &[(Kind, &str, &str)] = &[
    (Kind::Email, "emailaddress emailaddr", "email mail"),
    (
        Kind::IpAddress,
        "ipaddress ipaddr remoteaddr remoteaddress clientaddress forwardedfor",
        "ip ipv4 ipv6",
    ),
    (
        Kind::Phone,
        "phonenumber phone",
        "phone mobile telephone tel msisdn fax",
    ),
    (
        Kind::BirthDate,
        "dateofbirth birthdate birthday",
        "dob born",
    ),
    (
        Kind::FirstName,
        "firstname givenname forename middlename",
        "fname",
    ),
    (
        Kind::LastName,
        "lastname familyname surname maidenname",
        "lname",
    ),
    (
        Kind::Handle,
        "username screenname nickname loginname macaddress licenseplate",
        "login handle nick imei",
    ),
    (
        Kind::FullName,
        "fullname displayname realname legalname nameoncard",
        "cardholder",
    ),
    (
        Kind::Card,
        "cardnumber cardno creditcard ccnumber ccnum",
        "pan",
    ),
    (
        Kind::Account,
        "accountnumber bankaccount routingnumber",
        "iban",
    ),
    (
        Kind::NationalId,
        "nationalid taxid socialsecuritynumber passportnumber \
         licensenumber licencenumber driverslicense",
        "ssn passport nino cpf",
    ),
    (
        Kind::Secret,
        "apikey secretkey accesskey privatekey sessionkey passwordhash",
        "password passwd pwd pass secret token salt otp totp cvv pin credential",
    ),
    (Kind::Postcode, "postcode postalcode zipcode", "zip"),
    (
        Kind::Street,
        "addressline line1 line2",
        "street address addr",
    ),
    (Kind::City, "", "city town"),
];

/// A name's words, in lower case and in the singular.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(name: &str) -> Self {
        let mut spaced = String::new();
        let mut previous = ' ';
        for c in name.chars() {
            // In camel case, a capital starts a new word.
            if previous.is_lowercase() && c.is_uppercase() {
                spaced.push(' ');
            }
            spaced.extend(c.to_lowercase());
            previous = c;
        }

        let words = spaced.split(|c: char| !c.is_alphanumeric());
        Self(
            words
                .filter(|word| !word.is_empty())
                .map(singular)
                .collect(),
        )
    }

    /// A table's name up to its `by`: `videos_by_user` is about videos.
    pub fn subject(mut self) -> Self {
        if let Some(position) = self.0.iter().position(|word| word == "by") {
            self.0.truncate(position);
        }
        self
    }

    /// Whether any word, with or without digits at its end, is in the list.
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| {
            let without_digits = word.trim_end_matches(|c: char| c.is_ascii_digit());
            list.split_whitespace()
                .any(|known| known == word || known == without_digits)
        })
    }

    pub fn ends_with(&self, list: &str) -> bool {
        self.0
            .last()
            .is_some_and(|last| list.split_whitespace().any(|known| known == last))
    }

    pub fn kind(&self) -> Option<Kind> {
        self.kind_by_ending().or_else(|| self.kind_by_word())
    }

    fn kind_by_ending(&self) -> Option<Kind> {
        let joined = self.0.concat();
        let without_digits = joined.trim_end_matches(char::is_numeric);
        let is_ending = |ending: &str| joined.ends_with(ending) || without_digits.ends_with(ending);

        let (kind, ..) = KINDS
            .iter()
            .find(|(_, endings, _)| endings.split_whitespace().any(is_ending))?;
        Some(*kind)
    }

    fn kind_by_word(&self) -> Option<Kind> {
        if self.ends_with(QUALIFIERS) || self.ends_with("id") || self.has("is has num") {
            return None;
        }

        let by_last_word = KINDS.iter().rfind(|(.., words)| self.ends_with(words));
        let by_any_word = || KINDS.iter().find(|(.., words)| self.has(words));
        by_last_word.or_else(by_any_word).map(|(kind, ..)| *kind)
    }

    pub fn is_about_people(&self) -> bool {
        self.has(PEOPLE) && !self.ends_with(THINGS)
    }

    pub fn is_about_things(&self) -> bool {
        self.has(THINGS) && !self.is_about_people()
    }

    pub fn is_harmless(&self) -> bool {
        self.ends_with(HARMLESS) || self.ends_with(QUALIFIERS)
    }

    pub fn is_prose(&self) -> bool {
        self.ends_with(PROSE)
    }

    pub fn is_sensitive(&self) -> bool {
        self.ends_with(SENSITIVE)
    }
}

/// Whether a map's key says what its value is.
pub fn describes_value(key: &str) -> bool {
    let words = Words::of(key);
    words.kind().is_some() || words.ends_with("name")
}

fn singular(word: &str) -> String {
    if let Some(stem) = word.strip_suffix("sses") {
        return format!("{stem}ss");
    }
    if let Some(stem) = word.strip_suffix("ies")
        && word != "movies"
    {
        return format!("{stem}y");
    }

    let is_singular = word.len() < 3 || ["ss", "us", "is"].iter().any(|end| word.ends_with(end));
    if is_singular {
        return word.to_owned();
    }
    word.strip_suffix('s').unwrap_or(word).to_owned()
}
