import { bearerToken } from '../../../http/access/rules'
import { ActivityRefusal, channelOf, TEAMS, tenantsOf, type Activity } from '../activity'
import type { BotSettings } from '../bot-service'
import type { ChannelTokens, Vouched } from './channel-token'

/** An activity that has been let in. */
export interface Admitted {
  activity: Activity
  /** A token vouched for it and for its `serviceUrl`. */
  signed: boolean
}

/** Decides whose activities are taken. */
export class Admission {
  private tokens?: Promise<ChannelTokens>

  constructor(private readonly settings: BotSettings) {}

  /** Checks an activity against what its token vouches for. */
  admit(vouched: Vouched | undefined, activity: Activity): Admitted {
    if (vouched) checkVouched(vouched, activity)
    checkTenant(this.settings.botAllowedTenants, activity)
    return { activity, signed: vouched !== undefined }
  }

  /** Undefined on a local host that asks for no token. */
  async verify(authorization: string | null): Promise<Vouched | undefined> {
    const { botAppId, botTenantId, local } = this.settings
    if (!botAppId) {
      if (local) return undefined
      throw new ActivityRefusal(403, 'bot_not_configured', 'BOT_APP_ID is not set, so this app takes no activities.')
    }
    const token = bearerToken(authorization)
    if (!token) throw new ActivityRefusal(401, 'missing_token', 'Send a Bot Service token as "Authorization: Bearer".')
    this.tokens ??= import('./channel-token').then(({ ChannelTokens }) => new ChannelTokens(botAppId, botTenantId))
    return (await this.tokens).verify(token)
  }
}

function checkVouched({ serviceUrl, endorsements }: Vouched, activity: Activity): void {
  // Any app in a trusted tenant can get a token for this audience, but only Bot Service's carry this claim.
  if (typeof serviceUrl !== 'string' || serviceUrl !== activity.serviceUrl) {
    const message = `The token's "serviceurl" claim is missing, or is not the activity's serviceUrl.`
    throw new ActivityRefusal(403, 'service_url_mismatch', message)
  }
  if (endorsements.length > 0 && !endorsements.includes(channelOf(activity))) {
    throw new ActivityRefusal(403, 'channel_not_endorsed', "The token's key may not sign for the activity's channelId.")
  }
}

/** Only Teams always names a tenant. Other channels are closed by their own secrets. */
function checkTenant(allowed: string[] | undefined, activity: Activity): void {
  if (!allowed) return
  const tenants = tenantsOf(activity)
  const unnamed = tenants.length === 0 && channelOf(activity) === TEAMS
  if (unnamed || tenants.some((tenant) => !allowed.includes(tenant.toLowerCase()))) {
    throw new ActivityRefusal(403, 'tenant_not_allowed', "The activity's tenant is not in BOT_ALLOWED_TENANTS.")
  }
}
