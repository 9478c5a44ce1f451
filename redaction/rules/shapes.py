"""Credentials that give themselves away by their form, wherever they stand.

Prefixes, alphabets and lengths were compared with the rules of gitleaks, betterleaks and TruffleHog,
where those have one.
"""

import re

from otel_bridge.redaction.judging.values import is_identifier
from otel_bridge.redaction.matching.rule import Rule, Trust, pattern_rule

# No shape is shorter, so shorter words are never searched.
SHORTEST_SHAPE = 20

_A, _U, _H, _B = "[A-Za-z0-9]", r"[\w-]", "[0-9a-f]", "[A-Za-z0-9+/]"

# A prefix that could end a word or turn up in base64 needs `\b`. Lengths are open-ended, as providers lengthen keys.
SHAPES: dict[str, str] = {
    # Models and the services around them
    "anthropic_key": rf"sk-ant-[a-z]{{2,8}}\d\d-{_U}{{20,}}",
    "openrouter_key": rf"sk-or-v1-{_A}{{32,}}",
    "langfuse_key": rf"sk-lf-{_H}{{8}}-[0-9a-f-]{{27}}",
    "openai_key": rf"sk-(?:proj|svcacct|admin|None)-{_U}{{20,}}|sk-{_A}{{20}}T3BlbkFJ{_A}{{20,}}",
    "huggingface_token": rf"\b(?:hf|api_org)_{_A}{{30,}}",
    "groq_key": rf"gsk_{_A}{{40,}}",
    "xai_key": rf"xai-{_A}{{40,}}",
    "perplexity_key": rf"pplx-{_A}{{40,}}",
    "replicate_token": rf"\br8_{_A}{{34,}}",
    "nvidia_key": rf"nvapi-{_U}{{40,}}",
    "cerebras_key": rf"\bcsk-{_A}{{40,}}",
    "fireworks_key": rf"\bfw_{_A}{{22,}}",
    "together_key": rf"tgp_v1_{_U}{{40,}}",
    "langsmith_key": rf"lsv2_(?:pt|sk)_{_A}{{32}}(?:_{_A}{{10}})?|\bls__{_H}{{32}}",
    "logfire_token": rf"pylf_v\d_[a-z]{{2,8}}_{_U}{{30,}}",
    "pinecone_key": r"pcsk_\w{40,}",
    "tavily_key": rf"tvly-(?:dev-|prod-)?{_A}{{24,}}",
    "firecrawl_key": rf"\bfc-{_H}{{32}}\b",
    "jina_key": rf"\bjina_{_H}{{32}}{_U}{{20,}}",
    "llamacloud_key": rf"\bllx-{_A}{{40,}}",
    "e2b_key": rf"\be2b_{_H}{{40}}",
    "wandb_key": r"wandb_v1_\w{40,}",
    "apify_token": rf"apify_api_{_A}{{30,}}",
    "runpod_key": rf"\brpa_{_A}{{40,}}",
    "devin_key": rf"\bapk_(?:user_)?{_B}{{80,}}={{0,2}}|\bcog_[a-z2-7]{{52}}",
    "prefect_key": rf"\bpnu_{_A}{{36}}",
    # Clouds
    "openshift_token": rf"\bsha256~{_U}{{43}}",
    "docker_swarm_token": rf"SWMTKN-1-{_U}{{70,}}|SWMKEY-1-{_B}{{40,}}",
    "deno_token": rf"\bddp_{_A}{{36}}",
    "upcloud_token": rf"\bucat_{_A}{{24,}}",
    "elastic_key": rf"\bessu_{_U}{{60,}}={{0,2}}",
    "mongodb_secret": rf"mdb_sa_sk_{_U}{{40,}}",
    "cockroachdb_key": rf"CCDB1_{_A}{{22}}_{_A}{{40}}",
    "astra_token": rf"AstraCS:{_A}{{20,}}(?::{_H}{{64}})?",
    "aws_key_id": r"AKIA[A-Z0-9]{16}|\bA(?:SIA|BIA|CCA|3T[A-Z0-9])[A-Z0-9]{16}\b",
    "aws_session_token": rf"(?:IQoJb3JpZ2lu|FwoGZXIvYXdz|FQoGZXIvYXdz){_B}{{60,}}={{0,2}}",
    "aws_bedrock_key": (
        rf"(?:ABSKQmVkcm9ja0FQSUtleS|bedrock-api-key-){_B}{{60,}}={{0,2}}|(?:^|[^\w+/])(ABSK{_B}{{109,}}={{0,2}})"
    ),
    "google_api_key": rf"AIzaSy{_U}{{33,}}|\bAIza{_U}{{35}}|\bAQ\.{_U}{{40,}}",
    "google_oauth_token": rf"ya29\.(?:[a-z]\.)?{_U}{{20,}}(?:\.{_U}{{20,}})*|(?:^|[^\w+/])(1//0{_U}{{40,}})",
    "google_client_secret": rf"GOCSPX-{_U}{{24,}}",
    "firebase_key": rf"\bAAAA{_U}{{7}}:APA91b{_U}{{100,}}",
    "azure_client_secret": r"(?:^|[^\w~.-])([\w~.-]{3}\dQ~[\w~.-]{31,34})",
    "azure_key": rf"{_A}{{52}}JQQJ99{_A}{{26,}}|{_B}{{76}}(?:\+ASt|ACDb|\+ABa|APIM){_B}{{6}}==",
    "alibaba_key_id": rf"\bLTAI{_A}{{16,20}}\b",
    "tencent_key_id": rf"\bAKID{_A}{{32}}\b",
    "digitalocean_token": rf"do[opr]_v1_{_H}{{64}}",
    "heroku_key": rf"HRKU-{_U}{{36,}}",
    "flyio_token": rf"\bfo1_{_U}{{40,}}|\bfm[12][ar]?_{_B}{{100,}}={{0,2}}",
    "netlify_token": rf"\bnf[pcoub]_{_A}{{36,}}",
    "vercel_token": rf"\bvc[pikar]_{_A}{{24,}}{_U}*|\bvc[pikar]_{_U}{{56}}|vercel_blob_rw_\w{{30,}}",
    "render_key": rf"\brnd_{_A}{{28,}}",
    "cloudflare_key": rf"\bv1\.0-{_H}{{24}}-{_H}{{140,}}|\bcf(?:k|ut|at)_{_A}{{40,}}",
    "tailscale_key": rf"tskey-[a-z]{{3,8}}-{_U}{{20,}}",
    "databricks_token": rf"\bdapi{_H}{{32}}(?:-\d)?",
    "supabase_key": rf"\bsbp_(?:oauth_|v0_)?{_A}{{40}}|sb_secret_{_U}{{24,}}",
    "planetscale_token": r"pscale_(?:tkn|pw|oauth)_[\w=.-]{31,}[\w=-]",
    "neon_key": rf"\bnapi_{_A}{{48,}}",
    "vault_token": rf"\bhv[sbr]\.{_U}{{24,}}",
    "terraform_token": rf"{_A}{{14}}\.atlasv1\.{_U}{{50,}}",
    "pulumi_token": rf"\bpul-{_H}{{40}}",
    "doppler_token": rf"\bdp\.(?:pt|st|ct|sa|scim|audit)\.(?:{_U}{{2,35}}\.)?{_A}{{40,}}",
    "onepassword_token": r"\bops_eyJ[\w+/-]{100,}={0,3}|\bA3-[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}\b",
    # Code and packages
    "github_token": rf"gh[pousr]_{_A}{{30,}}|github_pat_\w{{40,}}",
    "gitlab_token": (
        rf"gl(?:pat|ptt|dt|rt|cbt|ft|imt|oas|soat|ffct|agent)-{_U}{{20,}}(?:\.\w\w\.\w{{9}})?"
        rf"|GR1348941{_U}{{20,}}"
    ),
    "atlassian_token": rf"AT[AC]TT3{_U}{{60,}}(?:={_A}{{8}})?|\bATBB{_A}{{28,}}",
    "npm_token": rf"npm_{_A}{{36,}}",
    "pypi_token": rf"pypi-AgE{_U}{{50,}}",
    "rubygems_key": rf"rubygems_{_H}{{48}}",
    "nuget_key": r"\boy2[a-z0-9]{43}\b",
    "docker_token": rf"dckr_[po]at_{_U}{{24,}}",
    "artifactory_token": rf"\bAKCp{_A}{{69}}|cmVmdGtuOj{_A}{{50,}}",
    "circleci_token": r"CCI(?:PAT|PRJ)_\w{40,}",
    "buildkite_token": rf"\bbk(?:ua|aa|aj|ar|ct|pt|pat|ps)_{_U}{{40,}}",
    "sonar_token": rf"\bsq[upa]_{_H}{{40}}|\bsqco_{_A}{{59,}}",
    "sourcegraph_token": rf"\bsgp_(?:\w{{5,16}}_)?{_H}{{40}}",
    "postman_key": rf"PMAK-{_H}{{24}}-{_H}{{34}}",
    "harness_key": rf"\b[ps]at\.{_U}{{22}}\.{_A}{{24}}\.{_A}{{20}}",
    "octopus_key": r"\bAPI-[A-Z0-9]{26,}",
    "clojars_token": r"CLOJARS_[a-z0-9]{60}",
    "cloudsmith_key": rf"\bcsa_{_H}{{30}}{_A}{{6}}",
    "readme_key": r"\brdme_[a-z0-9]{70}",
    # Monitoring
    "sentry_token": rf"sntry[uai]_{_H}{{64}}|sntrys_[\w+/=]{{60,}}",
    "grafana_token": rf"glsa_{_A}{{32}}_{_A}{{8}}|\bglc_{_B}{{32,}}={{0,2}}|eyJrIjoi{_A}{{60,}}={{0,2}}",
    "newrelic_key": rf"NR(?:AK|II|AA)-{_U}{{27,}}",
    "dynatrace_token": rf"dt0[a-z]\d\d\.{_A}{{8,}}\.{_A}{{64}}",
    "honeycomb_key": rf"\bhc[a-z]{{1,2}}k_{_A}{{58}}",
    "posthog_key": rf"\bphx_{_U}{{40,}}",
    # Messages and documents
    "slack_token": r"(?:xoxe\.)?(?:xox[abceoprs]|xapp)-\d[A-Za-z0-9-]{16,}|xoxd-[\w/+-]{60,}={0,2}",
    "webhook": (
        rf"hooks\.slack\.com/(?:services|workflows|triggers)/(?:[A-Z0-9]+/){{2,3}}({_A}{{16,}})"
        rf"|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/({_U}{{30,}})"
        rf"|/IncomingWebhook/({_H}{{32}})|open-apis/bot/v2/hook/([0-9a-f-]{{36}})"
    ),
    "discord_token": rf"\b[MNO][DTjz]{_U}{{21,26}}\.{_U}{{6}}\.{_U}{{27,}}",
    "telegram_token": rf"\d{{8,12}}:AA{_U}{{32,}}",
    "sendgrid_key": rf"SG\.{_U}{{20,24}}\.{_U}{{39,}}",
    "mailgun_key": rf"(?:^|[^\w-])(key-{_H}{{32}})\b",
    "mailchimp_key": rf"{_H}{{32}}-us\d{{1,2}}\b",
    "brevo_key": rf"x(?:key|smtp)sib-{_H}{{64}}-{_A}{{16}}",
    "resend_key": rf"\bre_{_A}{{8}}_{_A}{{24}}\b",
    "twilio_key": rf"\bSK{_H}{{32}}\b",
    "facebook_token": rf"(?:^|[^\w+/-])(EAA[B-Z]{_A}{{90,}})(?:$|[^\w+/=-])",
    "notion_token": rf"\bntn_{_A}{{40,}}|\bsecret_{_A}{{43}}\b",
    "linear_key": rf"lin_(?:api|oauth)_{_A}{{40,}}",
    "figma_token": rf"\bfig(?:d|[uo][rh]?|r)_{_U}{{40,}}|\bfigp_[\w=-]{{40,}}",
    "airtable_token": rf"\bpat{_A}{{14}}\.{_H}{{64}}",
    "hubspot_token": rf"\bpat-(?:na|eu|ap)\d-{_H}{{8}}-[0-9a-f-]{{27}}",
    "dropbox_token": rf"\bsl\.(?:u\.)?{_U}{{100,}}",
    "mapbox_token": rf"\bsk\.eyJ{_U}{{20,}}\.{_U}{{20,}}",
    "salesforce_token": rf"\b00D{_A}{{12,15}}![\w.]{{60,}}",
    "adobe_secret": rf"\bp8e-{_U}{{32}}",
    "mailersend_token": rf"\bmlsn\.{_A}{{30,}}",
    "onesignal_key": r"os_v2_(?:app|org)_[a-z2-7]{100,}",
    # Payments
    "paddle_key": r"pdl_live_apikey_\w{50,}",
    "polar_token": rf"polar_[op]?at_{_U}{{30,}}",
    "flutterwave_key": rf"FLWSECK(?:_TEST)?-{_A}{{32}}-X",
    "easypost_key": rf"\bEZ[AT]K{_A}{{54}}",
    "shippo_token": r"shippo_(?:live|test)_[0-9a-fA-F]{40}",
    "duffel_token": rf"duffel_(?:live|test)_{_U}{{43}}",
    "stripe_key": rf"[sr]k_(?:live|test|prod)_{_A}{{16,}}",
    "webhook_secret": rf"whsec_{_B}{{24,}}={{0,2}}",
    "shopify_token": rf"shp(?:at|ca|pa|ss)_{_A}{{32,}}",
    "square_token": rf"sq0(?:atp|c[a-z]{{2}})-{_U}{{22,}}|(?:^|[^\w+/-])(EAAA[\w+=-]{{60}})(?:$|[^\w+/=-])",
    "braintree_token": rf"access_token\$(?:production|sandbox)\${_A}{{16}}\${_H}{{32}}",
    "plaid_token": rf"access-(?:sandbox|development|production)-{_H}{{8}}-[0-9a-f-]{{27}}",
    # Standards and conventions
    "jwt": (
        rf"eyJ{_U}{{10,}}={{0,2}}\.(?:e[wy]{_U}{{4,}}|e30)={{0,2}}(?:\.{_U}*{_U})?"
        rf"|eyJ{_U}{{10,}}\.{_U}*(?:\.{_U}{{12,}}){{3}}"
    ),
    "paseto": rf"\bv[1-4]\.(?:local|public)\.{_U}{{40,}}",
    "age_key": r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    "wallet_key": rf"\b[xyz]prv{_A}{{107}}",
    "password_hash": (
        r"\$2[abxy]\$\d\d\$[\w./]{53}|\$(?:apr1|[156]|y\$\w+)\$(?:rounds=\d+\$)?[\w./]{1,32}\$[\w./]{22,}"
        rf"|\$argon2(?:id|i|d)\$[\w=,$]{{10,40}}\${_B}{{8,}}\${_B}{{16,}}|\{{S?SHA\}}{_B}{{27,}}={{0,2}}"
        rf"|pbkdf2_sha\d+\$\d+\$\w+\${_B}{{27,}}={{0,2}}"
    ),
    "api_key": rf"\bsk-{_U}{{20,}}|\bsk_{_A}{{32,}}",
}

# A part of these shapes that is cheaper to look for than the whole, whose start matches in any hash or id.
_TRIGGERS = {
    "azure_client_secret": r"\dQ~",
    "azure_key": rf"JQQJ99|(?:\+ASt|ACDb|\+ABa|APIM){_B}{{6}}==",
    "aws_bedrock_key": r"\bABSK|bedrock-api-key-",
    "square_token": r"sq0[ac]|(?:^|[^\w+/-])EAAA",
    "mailchimp_key": rf"{_H}-us\d",
    "telegram_token": r"\d:AA",
    "terraform_token": r"\.atlasv1\.",
    "discord_token": rf"\b[MNO][DTjz]{_U}+\.{_U}{{6}}\.{_U}",
}


def _loosened(pattern: str) -> str:
    """Counting to 40 would multiply the states of the shared automaton; counting to 6 rules out as much prose."""
    return re.sub(r"\{(\d+)(?:,\d*)?\}", lambda count: "{6,}" if int(count[1]) > 6 else count[0], pattern)


def _is_real(token: bytes) -> bool:
    """Not a blank from a manual, nor a name that happens to start like a key."""
    return b"xxxxxxxxxxxx" not in token.lower() and not (token.islower() and is_identifier(token))


def shape_rules() -> list[Rule]:
    return [
        pattern_rule(kind, pattern, _is_real, trigger=_TRIGGERS.get(kind) or _loosened(pattern), trust=Trust.VOUCHED)
        for kind, pattern in SHAPES.items()
    ]
