// Fictional sample data for two hotels. The phone number is reserved for fiction and the card is a test number.

import { Office } from "./office.ts";

export function loadSample(kv: SyncKvStorage): void {
  const seaview = new Office(kv, "seaview");
  if (seaview.cases.find("CASE-1001")) return;

  const conversation_id = "CONV-3001";
  const subject = "Late arrival and a corrected invoice";
  seaview.cases.put({ id: "CASE-1001", internal_id: 71, subject, conversation_id, objects: ["RES-2001", "INV-2002"] });
  seaview.objects.put({
    id: "RES-2001",
    type: "reservation",
    details: {
      guest: "Ana Example",
      email: "ana@example.com",
      phone: "+1 202 555 0142",
      arrival: "2027-03-14",
      nights: 3,
    },
  });
  seaview.objects.put({
    id: "INV-2002",
    type: "invoice",
    details: { total: "540.00", card: "4111 1111 1111 1111", external_url: "https://files.example.com/INV-2002.pdf" },
  });
  seaview.tasks.put({
    id: "TASK-4001",
    conversation_id,
    title: "Note the late arrival",
    status: "open",
    summary: null,
  });
  seaview.tasks.put({ id: "TASK-4002", conversation_id, title: "Correct the invoice", status: "open", summary: null });
  seaview.mail.put({
    id: "MSG-5001",
    conversation_id,
    from: "ana@example.com",
    subject,
    body_html: `<p>Hello,</p><p>We will arrive <b>after midnight</b>. Call +1 202 555 0142 if that is a problem.</p>
      <p><a href="https://files.example.com/booking?code=sample">My booking</a></p>
      <img src="https://files.example.com/pixel.gif" alt=""><script>track("opened")</script>`,
    attachments: [{ name: "passport.pdf", url: "https://files.example.com/passport.pdf" }],
    inline_images: [{ cid: "logo", url: "https://files.example.com/logo.png" }],
    external_url: "https://mail.example.com/MSG-5001",
  });
  seaview.mail.put({
    id: "MSG-5002",
    conversation_id,
    from: "ana@example.com",
    subject: `Re: ${subject}`,
    body_html: "<p>The invoice at https://files.example.com/INV-2002.pdf should name my company.</p>",
    attachments: [],
    inline_images: [],
    external_url: "https://mail.example.com/MSG-5002",
  });

  const hillside = new Office(kv, "hillside");
  hillside.cases.put({
    id: "CASE-9001",
    internal_id: 72,
    subject: "Lost umbrella",
    conversation_id: "CONV-9001",
    objects: [],
  });
}
