//! The words that say what a number is, in English, Portuguese, Spanish and Chinese, with the
//! commonest of French, German, Italian, Dutch, Russian, Japanese and Korean.

use crate::class::Class::{self, Card, Cnpj, Cpf, Document, Email, Iban, Phone, ResidentId, Ssn};
use crate::text::Bytes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sense {
    /// Names a kind of personal data.
    Is(Class),
    /// Speaks of calling or texting.
    Calling,
    /// One end of a message. As a field it may hold a phone; in a sentence it is a link.
    Party,
    /// Speaks of a message, which suggests a phone only in a sentence about where it goes.
    Message,
    /// The bare word "number", which counts only if no other word does.
    Number,
    /// Names something that is not personal, whatever it looks like.
    Harmless,
    /// Names something that only check digits could show to be personal.
    Other,
    /// Tells one of a person's phones from another, as "home" does.
    Place,
    /// Introduces a topic.
    About,
    /// Joins the words of one name: `número de pedido`.
    Of,
    /// Any other preposition, or a conjunction.
    Link,
    /// Says nothing, as "my" and "is" do.
    Filler,
}

use Sense::{About, Calling, Filler, Harmless, Is, Link, Message, Number, Of, Other, Party, Place};

pub(super) fn sense(word: &str) -> Option<Sense> {
    let folded = fold(word)?;
    let folded = folded.all();
    let singular = || folded.strip_suffix(b"s").filter(|stem| stem.len() > 1).and_then(latin_sense);
    latin_sense(folded).or_else(singular).or_else(|| stem_sense(word, folded))
}

/// The sense of two words that mean something else apart, and the length of the first.
#[rustfmt::skip]
pub(super) fn pair_sense<'t>(first: impl Fn() -> &'t str, second: &str) -> Option<(usize, Sense)> {
    let second = fold(second)?;
    let second = second.all();
    let may_pair = matches!(
        second,
        b"id" | b"number" | b"numero" | b"security" | b"social" | b"card" | b"mail" | b"me" | b"app"
            | b"line" | b"license" | b"licence" | b"fiscal" | b"code" | b"time"
    );
    let word = may_pair.then(first)?;
    let sense = match (fold(word)?.all(), second) {
        (b"social", b"security") | (b"seguro" | b"seguridad", b"social") => Is(Ssn),
        (b"resident" | b"citizen", b"id") => Is(ResidentId),
        (b"national" | b"tax" | b"taxpayer" | b"government" | b"gov" | b"govt" | b"personal", b"id")
        | (b"id" | b"identity", b"card" | b"number")
        | (b"driver" | b"drivers" | b"driving", b"license" | b"licence")
        | (b"codice" | b"identificacion", b"fiscal") => Is(Document),
        (b"wa" | b"whatsapp" | b"caller", b"id") | (b"wa", b"me") | (b"whats", b"app")
        | (b"contact" | b"callback" | b"from" | b"to", b"number") => Is(Phone),
        (b"my" | b"her" | b"his" | b"your" | b"their" | b"our" | b"new" | b"this" | b"best", b"number")
        | (b"meu" | b"seu" | b"nosso" | b"novo" | b"mi" | b"su" | b"tu" | b"nuevo" | b"mon", b"numero")
        | (b"direct" | b"main" | b"office" | b"support", b"line") => Calling,
        (b"country" | b"area", b"code") | (b"any", b"time") => Filler,
        (b"e", b"mail") => Is(Email),
        (b"gift" | b"sim" | b"loyalty", b"card") => Harmless,
        _ => return None,
    };
    Some((word.len(), sense))
}

#[rustfmt::skip]
pub(super) fn cjk_sense(term: &str) -> Option<Sense> {
    Some(match term {
        "电话" | "電話" | "手机" | "手機" | "座机" | "传真" | "傳真" | "热线" | "联系方式" | "聯絡方式"
        | "固话" | "携帯" | "連絡先" | "전화" | "휴대폰" | "연락처" | "핸드폰" => Is(Phone),
        "联系" | "聯繫" | "聯絡" | "联络" | "致电" | "拨打" | "来电" | "回电" | "短信" | "微信" | "打给"
        | "的号码" | "新号码" | "拨" | "打" | "咨询" | "客服" | "連絡" => Calling,
        "号码" | "號碼" => Number,
        "身份证" | "身份證" | "身分證" | "身份" | "证件" | "證件" => Is(ResidentId),
        "护照" | "護照" | "驾照" | "驾驶证" => Is(Document),
        "卡" | "カード" | "카드" => Is(Card),
        "邮箱" | "郵箱" | "邮件" => Is(Email),
        "订单" | "訂單" | "单" | "编号" | "編號" | "流水" | "金额" | "时间" | "时间戳" | "日期" | "版本"
        | "数量" | "价格" | "总计" | "合计" | "余额" | "快递" | "发票" | "序列" | "批次" | "交易"
        | "编码" | "条码" | "邮编" | "验证码" | "工号" | "注文" | "주문" => Harmless,
        "账号" | "账户" | "帐号" => Other,
        "号" | "號" | "码" | "碼" | "番号" | "번호" | "是" | "为" | "的" | "は" | "는" => Filler,
        "或" | "或者" | "和" | "至" | "到" => Link,
        _ => return None,
    })
}

#[rustfmt::skip]
pub(super) fn is_unit(word: &str) -> bool {
    fold(word).is_some_and(|word| matches!(
        word.all(),
        b"ms" | b"ns" | b"seconds" | b"bytes" | b"kb" | b"mb" | b"gb" | b"times" | b"rows" | b"records"
            | b"items" | b"users" | b"requests" | b"tokens" | b"views" | b"units" | b"points" | b"usd"
            | b"eur" | b"brl" | b"cny" | b"dollars" | b"euros" | b"reais" | b"pesos" | b"vezes" | b"veces"
            | b"segundos" | b"minutes" | b"hours" | b"days"
    ))
}

#[rustfmt::skip]
fn latin_sense(word: &[u8]) -> Option<Sense> {
    Some(match word {
        b"phone" | b"tel" | b"ph" | b"mobile" | b"mob" | b"cell" | b"fax" | b"landline" | b"hotline"
        | b"msisdn" | b"whatsapp" | b"wpp" | b"zap" | b"whats" | b"fone" | b"celular" | b"celulare"
        | b"cel" | b"telemovel" | b"movil" | b"movile" | b"telf" | b"tlf" | b"tfno" | b"tfn"
        | b"portable" | b"handy" | b"mobil" | b"mobiel" | b"cellulare" | b"rufnummer" | b"gsm"
        | b"shouji" | b"dianhua" => Is(Phone),
        b"call" | b"called" | b"calling" | b"caller" | b"callback" | b"dial" | b"dialed" | b"dialled"
        | b"ring" | b"rang" | b"reach" | b"reachable" | b"contact" | b"contacted"
        | b"texted" | b"sms" | b"voicemail" | b"ligue" | b"ligar" | b"liga" | b"ligou" | b"liguei"
        | b"ligacao" | b"chame" | b"chamar" | b"chama" | b"chamada" | b"contato" | b"contate"
        | b"contatar" | b"fale" | b"falar" | b"disque" | b"contacto" | b"contacte" | b"contactar"
        | b"marque" | b"marcar" | b"comuniquese" | b"appelez" | b"appeler" | b"joindre" | b"joignable"
        | b"anrufen" | b"rufen" | b"erreichbar" | b"erreichen" | b"kontakt" | b"chiama"
        | b"chiamare" | b"phoned" | b"dialing" | b"texting" | b"messaged" | b"facetime" | b"ligando"
        | b"ligaram" | b"chamou" | b"contactez" | b"appel" | b"ruf" | b"marcame"
        | b"tried" | b"viber" | b"wechat" | b"pix" => Calling,
        b"to" | b"from" | b"recipient" | b"sender" | b"para" | b"destinatario" | b"remetente"
        | b"remitente" | b"calls" => Party,
        b"cpf" => Is(Cpf),
        b"cnpj" => Is(Cnpj),
        b"ssn" | b"itin" | b"social" => Is(Ssn),
        b"idcard" | b"shenfenzheng" | b"sfz" => Is(ResidentId),
        b"passport" | b"passaporte" | b"pasaporte" | b"rg" | b"cnh" | b"dni" | b"nie" | b"nif"
        | b"curp" | b"rut" | b"cuit" | b"cuil" | b"cedula" | b"identidade" | b"identidad"
        | b"taxid" | b"nino" | b"aadhaar" => Is(Document),
        b"card" | b"cc" | b"pan" | b"ccn" | b"visa" | b"mastercard" | b"amex" | b"maestro" | b"jcb"
        | b"cartao" | b"cartoe" | b"tarjeta" | b"carte" | b"kreditkarte" | b"creditcard"
        | b"cardnumber" => Is(Card),
        b"iban" => Is(Iban),
        b"email" | b"mail" | b"correo" => Is(Email),
        b"id" | b"uid" | b"uuid" | b"guid" | b"pid" | b"order" | b"invoice" | b"ticket" | b"case"
        | b"tracking" | b"shipment" | b"ref" | b"reference" | b"sku" | b"serial" | b"sn" | b"isbn"
        | b"ean" | b"upc" | b"gtin" | b"barcode" | b"imei" | b"iccid" | b"transaction" | b"txn"
        | b"tx" | b"booking" | b"reservation" | b"confirmation" | b"receipt" | b"batch" | b"lot"
        | b"build" | b"version" | b"revision" | b"commit" | b"hash" | b"checksum" | b"seed"
        | b"nonce" | b"trace" | b"span" | b"job" | b"run" | b"session" | b"request" | b"seq"
        | b"sequence" | b"offset" | b"cursor" | b"index" | b"count" | b"total" | b"sum" | b"amount"
        | b"price" | b"cost" | b"balance" | b"revenue" | b"quantity" | b"qty" | b"size" | b"length"
        | b"byte" | b"limit" | b"duration" | b"latency" | b"elapsed" | b"took" | b"returned"
        | b"time" | b"timestamp" | b"ts" | b"date" | b"epoch" | b"created" | b"updated" | b"expire"
        | b"ms" | b"ns" | b"code" | b"otp" | b"pin" | b"zip" | b"postal" | b"cep" | b"port" | b"ip"
        | b"part" | b"item" | b"product" | b"model" | b"issue" | b"po" | b"inode" | b"cent"
        | b"pedido" | b"protocolo" | b"nota" | b"fatura" | b"boleto" | b"rastreio" | b"rastreamento"
        | b"codigo" | b"cod" | b"chamado" | b"lote" | b"versao" | b"preco" | b"saldo" | b"quantidade"
        | b"transacao" | b"reserva" | b"orden" | b"factura" | b"folio" | b"referencia"
        | b"seguimiento" | b"importe" | b"monto" | b"precio" | b"cantidad" | b"fecha"
        | b"transaccion" | b"expediente" | b"serie" | b"commande" | b"facture" | b"bestellung"
        | b"bestellnummer" | b"rechnung" | b"users" | b"visits" | b"views" | b"followers"
        | b"downloads" | b"flight" | b"sid" | b"claim" | b"task" | b"parcel" | b"package"
        | b"bill" | b"fee" | b"quote" | b"contract" | b"subscription" | b"incident" | b"event"
        | b"thread" | b"conversation" | b"campaign" | b"voucher" | b"coupon" | b"guia"
        | b"contrato" | b"processo" | b"caso" | b"compra" | b"paquete" | b"pacote" | b"recibo" => Harmless,
        b"account" | b"acct" | b"conta" | b"cuenta" | b"routing" | b"document" | b"documento"
        | b"doc" | b"member" | b"policy" | b"record" | b"error" => Other,
        b"text" | b"message" | b"msg" | b"mensagem" | b"mensagen" | b"mensaje" | b"line" | b"linha"
        | b"linea" | b"available" | b"touch" | b"try" | b"talk" | b"speak" | b"chat" | b"notify"
        | b"answer" | b"desk" | b"reception" | b"support" | b"suporte" | b"soporte" | b"recado"
        | b"atende" | b"atendimento" | b"retorno" | b"retornar" | b"retorne" | b"avisar" | b"avise"
        | b"avisame" | b"atiende" | b"atencion" | b"disponivel" | b"disponible" | b"hablar"
        | b"ask" | b"fala" | b"localizar" | b"encontrar" | b"hold" | b"find" | b"reached" => Message,
        b"number" | b"numero" | b"nummer" => Number,
        b"home" | b"work" | b"office" | b"main" | b"direct" | b"t" | b"m" | b"fixo" | b"fijo"
        | b"comercial" | b"residencial" | b"casa" | b"oficina" => Place,
        b"about" | b"regarding" | b"concerning" | b"sobre" => About,
        b"of" | b"de" | b"do" | b"da" | b"del" => Of,
        b"num" | b"no" | b"nr" | b"nro" | b"n" | b"value" | b"valor" | b"is" | b"was" | b"are" | b"e"
        | b"es" | b"est" | b"ist" | b"the" | b"my" | b"me" | b"us" | b"her" | b"him" | b"his"
        | b"them" | b"o" | b"el" | b"la"  | b"s" | b"now" | b"agora"
        | b"ahora" | b"primary" | b"secondary" | b"principal" | b"alt" | b"other" | b"raw"
        | b"formatted" | b"national" | b"international" | b"display" | b"digit" | b"credit"
        | b"debit" | b"credito" | b"debito" | b"td" | b"th" | b"b" | b"strong" | b"dd" | b"dt" => Filler,
        b"at" | b"in" | b"on" | b"via" | b"by" | b"with" | b"for" | b"or" | b"and" | b"a" | b"al" | b"ao"
        | b"en" | b"em" | b"pelo" | b"pro" | b"por" | b"com" | b"con" | b"ou" | b"y" | b"au"
        | b"unter" | b"pra" | b"through" | b"desde" | b"this" | b"este" | b"neste" | b"nesse" => Link,
        _ => return None,
    })
}

/// Words that are known by a part: compounds, and verbs with many endings.
fn stem_sense(word: &str, folded: &[u8]) -> Option<Sense> {
    let starts = |stems: &[&[u8]]| stems.iter().any(|stem| folded.starts_with(stem));
    let is_phone = starts(&[b"telefo", b"telepho", b"phoneno", b"phonenum", b"mobileno", b"mobilenum", b"handynum"])
        || [&b"cellphone"[..], b"homephone", b"workphone", b"mobilephone"].contains(&folded);
    if is_phone || (!word.is_ascii() && word.to_lowercase().starts_with("тел")) {
        Some(Is(Phone))
    } else if starts(&[b"llam", b"contacta", b"escrib", b"comunica"]) {
        Some(Calling)
    } else {
        starts(&[b"orderid", b"orderno", b"userid"]).then_some(Harmless)
    }
}

/// The word in lower case without accents, unless it is too long to be in the lexicon.
fn fold(word: &str) -> Option<Bytes<20>> {
    let mut folded = Bytes::new();
    let plain = |c: char| match c {
        '\0'..='\x7f' => (c as u8).to_ascii_lowercase(),
        'À'..='Å' | 'à'..='å' => b'a',
        'È'..='Ë' | 'è'..='ë' => b'e',
        'Ì'..='Ï' | 'ì'..='ï' => b'i',
        'Ò'..='Ö' | 'ò'..='ö' | 'º' => b'o',
        'Ù'..='Ü' | 'ù'..='ü' => b'u',
        'Ç' | 'ç' => b'c',
        _ => b'?',
    };
    word.chars().all(|c| folded.push(plain(c))).then_some(folded)
}
