//! What a column's name suggests.

use super::kind::Kind;

const PEOPLE: &str = "\
    user usr customer person people employee member patient contact author account profile driver \
    student subscriber client guest rider passenger owner sender recipient receiver buyer seller \
    staff doctor tenant applicant candidate holder cardholder friend follower followee player \
    teacher traveler donor lead mother father spouse kin manager reviewer billing shipping \
    creator inviter invitee participant assignee admin moderator payer payee beneficiary invitation";
const THINGS: &str = "\
    product video item article movie song album track book category tag device sensor metric \
    service app plan course game team warehouse store file table job task role group channel \
    project brand model country currency language feature setting config template campaign \
    catalog hotel room event type topic queue bucket region station idp widget dashboard \
    post venue place listing restaurant shop office branch asset alarm rule plugin component";
const HARMLESS: &str = "\
    id uuid status state type kind category currency country language locale timezone tz version \
    sku code color colour size unit brand model title tag label role level plan tier format \
    method source channel region bucket day month year date time at slug genre flag mode \
    platform os browser event action metric sensor topic scope provider carrier path etag \
    checksum isbn priority severity stage department theme ref scheme authority permission";
const PROSE: &str = "\
    comment note message msg body bio biography about feedback review text content remark subject \
    signature memo query caption reason instruction snippet preview tweet post reply detail info \
    filename headline payload json question answer folder";
const LINKS: &str = "url uri link href website homepage referrer referer";
const PICTURES: &str = "avatar photo picture pic selfie image img";
const SENSITIVE: &str = "\
    gender sex ethnicity race religion salary income diagnosis allergy medication nationality \
    age biometric face jobtitle occupation employer geolocation geolocalization";
const COORDINATES: &str = "latitude longitude lat lon lng";
/// A name that ends in one of these is about the thing before it, and does not hold it.
const QUALIFIERS: &str = "\
    count type kind status verified enabled confirmed at time ts length format algorithm version \
    expiry expires expire ttl flag optin template provider brand domain country date model \
    method label policy state";
/// Before `code` or `key`, these make it a credential. They also mark the tables that hold such.
pub const GRANTS: &str = "\
    reset activation activate verification verify confirmation recovery backup invite invitation \
    login auth oauth authorization access security otp mfa 2fa sms magic signing encryption \
    challenge session secret api private license";

/// Names without their separators: the first list must end a name, and the second must be a word in
/// it.
const KINDS: &[(Kind, &str, &str)] = &[
    (
        Kind::Email,
        "emailaddress emailaddr emailid email",
        "email mail",
    ),
    (
        Kind::IpAddress,
        "ipaddress ipaddr remoteaddr remoteaddress clientaddress forwardedfor",
        "ip ipv4 ipv6",
    ),
    (
        Kind::Phone,
        "phonenumber phone phoneno mobilenumber contactnumber",
        "phone mobile telephone tel msisdn fax whatsapp",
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
        "username screenname nickname loginname",
        "login handle nick uname",
    ),
    (
        Kind::ForeignId,
        "macaddress licenseplate ssoid externalid unameid googleid facebookid appleid \
         advertisingid medicalrecordnumber",
        "imei imsi idfa mrn jid",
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
        "accountnumber accountno accno bankaccount banknumber routingnumber",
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
        "apikey secretkey accesskey privatekey sessionkey passwordhash password passcode \
         passphrase token credentialid",
        "password passwd pwd pass secret token salt otp totp cvv cvc pin credential cookie nonce jwt",
    ),
    (Kind::Postcode, "postcode postalcode zipcode pincode", "zip"),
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

    /// The words without separators, by which `user_id` and `userId` are one name.
    pub fn joined(&self) -> String {
        self.0.concat()
    }

    /// The name without its `id`: `user_id` and `userid` both give `user`.
    pub fn without_id(mut self) -> Self {
        if let Some(last) = self.0.pop() {
            let stem = last.strip_suffix("uuid").or(last.strip_suffix("id"));
            let stem = stem.unwrap_or(&last);
            if !stem.is_empty() {
                self.0.push(stem.to_owned());
            }
        }
        self
    }

    /// Whether the last words, joined, are `ending`.
    pub fn ends_with_joined(&self, ending: &str) -> bool {
        (0..self.0.len()).any(|start| self.0[start..].concat() == ending)
    }

    pub fn kind(&self) -> Option<Kind> {
        if self.has("is has num") && !self.ends_with("num") {
            return None;
        }
        // Whoever knows the id of a private feed can read it.
        let is_feed_key = self.has("rss ical unsubscribe") && self.ends_with("uid key");
        if is_feed_key || (self.ends_with("code key") && self.has(GRANTS)) {
            return Some(Kind::Secret);
        }

        let kind = self.kind_by_ending().or_else(|| self.kind_by_word())?;
        if kind.is_login() && self.has("hash hashed digest md5 sha sha256") {
            return Some(Kind::Digest);
        }
        Some(kind)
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
        let is_other_thing = self.ends_with(QUALIFIERS) || self.is_prose() || self.is_link();
        let is_time = self.has("last first") && self.ends_with("login");
        if is_other_thing || is_time || self.ends_with("id error success") {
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
        self.has(THINGS) && !self.is_about_people() && !self.joined().ends_with("postcode")
    }

    pub fn is_harmless(&self) -> bool {
        self.ends_with(HARMLESS) || self.ends_with(QUALIFIERS)
    }

    pub fn is_prose(&self) -> bool {
        self.ends_with(PROSE) || (self.has("text") && self.ends_with("status"))
    }

    pub fn is_link(&self) -> bool {
        self.ends_with(LINKS)
    }

    pub fn is_picture(&self) -> bool {
        self.has(PICTURES)
    }

    pub fn is_sensitive(&self) -> bool {
        let is_security_answer = self.ends_with("answer") && self.has("security secret");
        self.ends_with(SENSITIVE) || is_security_answer || self.joined() == "jobtitle"
    }

    pub fn is_coordinate(&self) -> bool {
        self.ends_with(COORDINATES)
    }

    /// Whether the name is a person's part in something, like `owner` or `created_by`.
    pub fn is_role(&self) -> bool {
        let is_other_thing = self.ends_with("client account tenant billing shipping invitation");
        self.ends_with("by") || (self.ends_with(PEOPLE) && !is_other_thing)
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
    if word == "cookies" {
        return "cookie".into();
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
