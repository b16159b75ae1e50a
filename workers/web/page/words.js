// Everything that the page says, as [Chinese, English].

const WORDS = {
  tagline: ["边输入，边分析：情感、问题类型、评价方面和错别字", "Sentiment, question type, aspects and typos, as you type"],
  otherLanguage: ["English", "中文"],
  text: ["文本", "Text"],
  placeholder: ["输入或粘贴一条客服消息或评论…", "Type or paste a support message or a review…"],
  examples: ["试一试", "Try one"],
  footer: ["文本只发送到这台服务器，不会保存。结果由模型给出，可能有误。", "Your text goes only to this server, which does not store it. Models can be wrong."],
  token: ["这台服务器需要访问令牌", "This server needs its token"],
  connect: ["连接", "Connect"],
  noTypos: ["未发现错别字", "No typos found"],
  noAspects: ["未涉及具体方面", "No aspect mentioned"],
  accept: ["改为", "Change to"],
  delete: ["删除", "Delete"],

  gone: ["连不上服务器，正在重试…", "The server does not answer. Trying again…"],
  unavailable: ["模型暂时不可用，正在重试…", "The models are unavailable. Trying again…"],
  queue_full: ["服务器繁忙，正在重试…", "The server is busy. Trying again…"],
  unauthorized: ["令牌不正确。", "That token is wrong."],
  text_too_long: ["文本太长，最多 100,000 字。", "The text is too long. The limit is 100,000 characters."],
  value_too_large: ["文本太长，远超 100,000 字的上限。", "The text is far over the limit of 100,000 characters."],

  sentiment: ["情感", "Sentiment"],
  question: ["问题类型", "Question type"],
  aspect: ["评价方面", "Aspects"],
  typo: ["错别字", "Typos"],

  empty: ["没有可分析的文字", "Nothing to analyse"],
  unsupported_language: ["不支持这种语言", "Not available for this language"],
  not_a_question: ["不是问题", "Not a question"],
  no_opinion: ["没有明显态度", "No opinion"],
  unsure: ["无法确定", "Unsure"],

  positive: ["正面", "Positive"],
  negative: ["负面", "Negative"],
  neutral: ["中性", "Neutral"],

  ABBR: ["缩写", "Abbreviation"],
  DES: ["描述", "Description"],
  DESC: ["描述", "Description"],
  ENTY: ["事物", "Thing"],
  OBJ: ["事物", "Thing"],
  HUM: ["人物", "Person"],
  LOC: ["地点", "Place"],
  NUM: ["数量", "Number"],
  TIME: ["时间", "Time"],
  UNKNOWN: ["其他", "Other"],
  DES_JUDGE: ["是非", "Yes or no"],
  DES_MANNER: ["方法", "How to"],
  DES_REASON: ["原因", "Reason"],
  NUM_MONEY: ["金额", "Amount of money"],
  NUM_PERIOD: ["时长", "Duration"],

  product: ["商品", "Product"],
  price: ["价格", "Price"],
  delivery: ["物流", "Delivery"],
  packaging: ["包装", "Packaging"],
  service: ["服务", "Service"],
  returns: ["售后", "Returns"],
  order: ["订单", "Order"],
  payment: ["支付", "Payment"],
  invoice: ["发票", "Invoice"],
  account: ["账户", "Account"],

  wrong: ["错字", "Wrong character"],
  redundant: ["多字", "Extra character"],
  missing: ["漏字", "Missing character"],
  swapped: ["顺序颠倒", "Swapped characters"],

  review: ["商品评价", "Review"],
  complaint: ["投诉", "Complaint"],
  enquiry: ["咨询", "Enquiry"],
  traditional: ["繁体", "Traditional"],
  english: ["英文", "English"],
};

export const EXAMPLES = {
  review: "隔天就送到了，包装也很严实👍 就是价格有点贵，不过质量确实不错，直得推荐。",
  complaint: "快递很快，可是耳机用了两天就坏了，客服的态渡也很差。什么时候能退款？",
  enquiry: "我已经付款了，请问什么时候发或？可以开发票吗？",
  traditional: "這家餐廳的服務讓人很失望，等了一個小時才上菜。",
  english: "The battery lasts all day and I love the screen.",
};

let chinese = (localStorage.getItem("language") ?? navigator.language).startsWith("zh");

export const language = () => (chinese ? "zh-CN" : "en");
export const knows = (name) => Object.hasOwn(WORDS, name);
/** A name that has no translation, such as a user's own label, stays as it is. */
export const word = (name) => (knows(name) ? WORDS[name][chinese ? 0 : 1] : name);

export function switchLanguage() {
  chinese = !chinese;
  localStorage.setItem("language", language());
}
