//! Seeded people of several languages, and the originals that masking their table gathers.

use cassmask_model::cql::Value;
use uuid::Uuid;

use super::{key, text};
use crate::{
    leaks::{Gatherer, Hint, OriginalSet},
    text::checksum::Checksum,
};

/// Seeded random choices.
pub struct Dice(blake3::OutputReader);

impl Dice {
    pub fn new(seed: &str) -> Self {
        Self(blake3::Hasher::new().update(seed.as_bytes()).finalize_xof())
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        let mut bytes = vec![0; count];
        self.0.fill(&mut bytes);
        bytes
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        u64::from_be_bytes(self.bytes(8).try_into().unwrap()) % bound
    }

    /// One of the items of a list that `|` divides.
    pub fn pick(&mut self, list: &'static str) -> &'static str {
        let index = self.below(list.split('|').count() as u64);
        list.split('|').nth(index as usize).unwrap()
    }

    /// The layout with a digit for each `#`, and one from 2 to 9 for each `N`.
    pub fn digits(&mut self, layout: &str) -> String {
        let mut digit = |least: u64| char::from(b'0' + (least + self.below(10 - least)) as u8);
        let fill = |c| match c {
            '#' => digit(0),
            'N' => digit(2),
            _ => c,
        };
        layout.chars().map(fill).collect()
    }

    pub fn hex(&mut self, bytes: usize) -> String {
        hex::encode(self.bytes(bytes))
    }

    pub fn uuid(&mut self) -> Uuid {
        Uuid::from_slice(&self.bytes(16)).unwrap()
    }
}

pub struct Language {
    first_names: &'static str,
    last_names: &'static str,
    /// The last name comes first, with no space after it.
    is_unspaced: bool,
    country_code: &'static str,
    phone: &'static str,
    pub towns: &'static str,
    pub titles: &'static str,
    /// Sentences that mention nobody.
    pub prose: &'static str,
    /// A sentence with `{}` for a planted value.
    pub mention: &'static str,
}

pub const LANGUAGES: &[Language] = &[
    Language {
        first_names: "Ada|Mark|Rose|Will|Grace|Mary Ann|Victoria|Bill|Hunter|April|Jack|Austin",
        last_names: "Lovelace|O'Brien|Baker|Price|Young|Brown|Smith-Jones|King|Hill|Long|Green",
        is_unspaced: false,
        country_code: "1",
        phone: "(N##) N##-####",
        towns: "New York|Alice Springs|Milton Keynes|Long Beach|Green Bay|King City|Chapel Hill|Austin",
        titles: "Long Sleeve Shirt|King Size Bed|Brown Leather Belt|USB-C Hub 7-in-1|Green Tea 500g|Software Engineer",
        prose: "The price rose in April, and the bill will follow.|Mark it as paid. Long delays are rare.|\
                A young hunter sat on the green hill.|We will mark down the price of the brown jack.|\
                Thanks for the summer sale, lots of sunshine and a happy dragon.",
        mention: "Spoke to {} about the refund.",
    },
    Language {
        first_names: "Jürgen|Anna|Björn|Käthe|Hans-Peter|Ernst|Frank",
        last_names: "Müller|Weiß|Groß|Schäfer|von Berg|Klein|Koch",
        is_unspaced: false,
        country_code: "49",
        phone: "017# N######",
        towns: "Bad Homburg|Frankfurt am Main|Sankt Augustin|Groß Gerau|Königs Wusterhausen",
        titles: "Kochtopf Groß 5 l|Hemd Weiß Größe 42|Kaffee Ganze Bohne",
        prose: "Der Koch ist ernst, die Küche klein und weiß.|Die Lieferung kommt am Montag.",
        mention: "Rückruf für {} erbeten.",
    },
    Language {
        first_names: "Zoé|François|Hélène|Jean-Luc|Pierre|José|María|João",
        last_names: "Lefèvre|D'Arcy|Petit|Blanc|García López|Muñoz|da Conceição",
        is_unspaced: false,
        country_code: "33",
        phone: "06 ## ## ## ##",
        towns: "Saint Pierre|Aix en Provence|San José|Santa María|São João|Le Havre",
        titles: "Vin Blanc Sec 75 cl|Petit Beurre|Café Molido Natural",
        prose: "Le petit mur de pierre est blanc.|El envío llegará mañana a San José.",
        mention: "Dossier de « {} » à vérifier.",
    },
    Language {
        first_names: "Иван|Ольга|Сергей|Алёна|Вера|Надежда|Γιώργος",
        last_names: "Петров|Смирнова|Ковалёв|Белый|Мороз|Παππάς",
        is_unspaced: false,
        country_code: "7",
        phone: "9## ###-##-##",
        towns: "Нижний Новгород|Великие Луки|Старый Оскол|Νέα Σμύρνη",
        titles: "Чай Зелёный Листовой|Шоколад Белый 90 г",
        prose: "Вера и надежда остаются, а мороз крепчает.|Η παραγγελία στάλθηκε σήμερα.",
        mention: "Клиент {} просил перезвонить.",
    },
    Language {
        first_names: "محمد|فاطمة|يوسف|نور|שרה|राहुल|प्रिया",
        last_names: "الحسن|النجار|حداد|כהן|शर्मा|पटेल",
        is_unspaced: false,
        country_code: "971",
        phone: "05# ### ####",
        towns: "أبو ظبي|رأس الخيمة|תל אביב|नई दिल्ली",
        titles: "قهوة عربية|बासमती चावल",
        prose: "وصل الطلب في الموعد وكان نور الصباح جميلا.|आपका ऑर्डर कल पहुँचेगा।",
        mention: "اتصل {} أمس.",
    },
    Language {
        first_names: "小明|秀英|建国|志强|文静|春华",
        last_names: "王|李|张|高|方|欧阳",
        is_unspaced: true,
        country_code: "86",
        phone: "13# #### ####",
        towns: "张家口|石家庄|乌鲁木齐|高雄",
        titles: "高山绿茶礼盒|方形收纳盒|无线蓝牙耳机",
        prose: "很高兴为您服务，包裹正在运往张家口方向。|她性格文静，喜欢李子和高山茶。",
        mention: "请尽快联系{}处理退款。",
    },
    Language {
        first_names: "太郎|花子|さくら|翔太|민준|서연",
        last_names: "山田|佐藤|鈴木|中村|김|박",
        is_unspaced: true,
        country_code: "81",
        phone: "090-N###-####",
        towns: "山田町|さいたま市|中村区|서울 강남구",
        titles: "さくら餅 6個入り|ワイヤレスマウス|김치 1kg",
        prose: "ご注文の商品は明日発送いたします。|배송이 완료되었습니다. 감사합니다.",
        mention: "昨日{}から連絡がありました。",
    },
];

/// Some people take these for user names, and they stand in the clean prose too.
const COMMON_USER_NAMES: &str =
    "summer|sunshine|dragon|hunter|happy|active|premium|admin|strawberry";
const USER_NAME_STEMS: &str = "ada|kite|jo|nova|max|pixel|luna|wolf|mei|sam";
const MAIL_DOMAINS: &str = "gmail.com|web.de|mail.test|example.org|163.com|uni.ac.uk";

pub struct Person {
    pub language: &'static Language,
    pub first_name: &'static str,
    pub last_name: &'static str,
    pub name: String,
    pub email: String,
    /// As it is dialled at home, and from abroad.
    pub phone: String,
    pub international_phone: String,
    pub card: String,
    pub iban: String,
    pub national_id: String,
    pub user_name: String,
    pub api_key: String,
    pub id: Uuid,
    pub ip: String,
}

impl Person {
    pub fn new(dice: &mut Dice) -> Self {
        let language = &LANGUAGES[dice.below(LANGUAGES.len() as u64) as usize];
        let first_name = dice.pick(language.first_names);
        let last_name = dice.pick(language.last_names);
        let name = if language.is_unspaced {
            format!("{last_name}{first_name}")
        } else {
            format!("{first_name} {last_name}")
        };

        let stem = dice.pick(USER_NAME_STEMS);
        let suffix = dice.pick("_####|####|.x###");
        let user_name = stem.to_owned() + &dice.digits(suffix);
        let local_part = dice.digits(&format!("{stem}.K###+n#"));

        let phone = dice.digits(language.phone);
        let national = phone.trim_start_matches('0').replace(['(', ')'], "");
        let card = dice.pick("4### #### #### ####|52## #### #### ####|37## ###### #####");
        let iban = dice.pick("DE00 #### #### #### #### ##|GB00 WEST #### #### #### ##|FR00 #### #### #### #### #### ###");
        Self {
            language,
            first_name,
            last_name,
            name,
            email: format!("{local_part}@{}", dice.pick(MAIL_DOMAINS)),
            international_phone: format!("+{} {national}", language.country_code),
            phone,
            card: Checksum::Luhn.set(&dice.digits(card)).unwrap(),
            iban: Checksum::Iban.set(&dice.digits(iban)).unwrap(),
            national_id: dice.digits("N##-##-####"),
            user_name,
            api_key: format!("sk_live_{}", dice.hex(12)),
            id: dice.uuid(),
            ip: dice.digits("8#.1##.N#.1##"),
        }
    }
}

/// What a job gathers that masks every column of these people's rows, towns and titles included.
pub fn gather(people: &[Person], dice: &mut Dice) -> OriginalSet {
    let columns = [
        "email",
        "phone",
        "card",
        "iban",
        "ssn",
        "username",
        "api_key",
        "id",
        "last_ip",
        "name",
        "first_name",
        "last_name",
        "city",
        "job_title",
        "login",
        "c1",
        "c2",
        "c3",
        "c4",
    ];
    let hints = columns.map(Hint::of);

    let mut gatherer = Gatherer::new(&key());
    let mut records = Vec::new();
    for (row, person) in people.iter().enumerate() {
        let language = person.language;
        let phones = [&person.phone, &person.international_phone];
        let cells = [
            text(&person.email),
            text(phones[row % 2]),
            text(&person.card),
            text(&person.iban),
            text(&person.national_id),
            text(&person.user_name),
            text(&person.api_key),
            Value::Uuid(person.id),
            Value::Inet(person.ip.parse().unwrap()),
            // Half of the rows have their name only in two columns.
            text(if row % 2 == 0 {
                &person.name
            } else {
                "Deleted User"
            }),
            text(person.first_name),
            text(person.last_name),
            text(dice.pick(language.towns)),
            text(dice.pick(language.titles)),
            text(dice.pick(COMMON_USER_NAMES)),
            // These columns' names say nothing of their values.
            text(dice.pick(language.towns)),
            text(dice.pick(language.titles)),
            text(dice.pick(language.prose)),
            text(dice.pick("Credit Card|In Progress|Not Provided|N/A|0000000000|premium")),
        ];

        for (origin, (hint, cell)) in (0..).zip(hints.iter().zip(&cells)) {
            gatherer.gather(*hint, cell, None, origin, &mut records);
        }
        if row % 2 == 1 {
            gatherer.gather_name(person.first_name, person.last_name, None, 10, &mut records);
        }
    }
    OriginalSet::new(records)
}
