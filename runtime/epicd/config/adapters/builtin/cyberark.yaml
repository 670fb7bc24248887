kind: Adapter
name: cyberark
product: CyberArk Privileged Access Manager
description: Privileged accounts and sessions, through the PVWA, self-hosted or in Privilege Cloud.
sources:
  - name: cyberark/epv-api-scripts
    revision: "7057e41"
    files:
      - Account Onboard Utility/Accounts_Onboard_Utility.ps1
      - Identity Authentication/IdentityAuth7.psm1
      - Mock Server/PAS REST API.json
      - PSM Sessions Management/PSM-SessionsManagement.ps1
      - Security Events/Get-AccoutnsRiskReport.ps1
      - User Management/Activate-User.ps1
  - name: pspete/psPAS
    revision: "ab68aff"
    files:
      - psPAS/Functions/Accounts/Get-PASAccount.ps1
      - psPAS/Functions/Accounts/Get-PASAccountActivity.ps1
      - psPAS/Functions/Accounts/Invoke-PASCPMOperation.ps1
      - psPAS/Functions/EventSecurity/Get-PASPTAEvent.ps1
      - psPAS/Functions/Monitoring/Get-PASPSMRecording.ps1
      - psPAS/Functions/Monitoring/Get-PASPSMSession.ps1
      - psPAS/Functions/Monitoring/Stop-PASPSMSession.ps1
      - psPAS/Functions/SafeMembers/Get-PASSafeMember.ps1
      - psPAS/Functions/User/Disable-PASUser.ps1
      - psPAS/Functions/User/Enable-PASUser.ps1
      - psPAS/Functions/User/Get-PASUser.ps1
      - psPAS/Private/ConvertTo-FilterString.ps1
      - psPAS/xml/psPAS.CyberArk.Vault.PSM.Formats.ps1xml
checked: >-
  Requests compared, letter case aside, with what the community module psPAS sends to a loopback server. Later pages
  and Privilege Cloud's sign-in were only read, in psPAS and the vendor's scripts. Account activity, disabling and
  enabling users, quoted safe names, and the filters of sessions and events rest on psPAS alone.
omitted:
  - Retrieving or setting a password, and the keystrokes of a session, which can hold one.
  - Sign-in with SAML, a certificate or a one-time code.

hosts:
  api: {description: "The PVWA, such as https://pvwa.example.com/PasswordVault."}
  identity:
    description: Only for Privilege Cloud, your CyberArk Identity tenant.
    default: https://identity.invalid  # a self-hosted vault has none, and no real host may stand in for it
settings:
  method: {description: "How the user signs in: CyberArk, LDAP or RADIUS.", default: CyberArk}
  filters:
    description: "How a safe's name with spaces is sent: quoted from version 14.6 on, or plain before it."
    default: quoted
credentials:
  username: {description: A vault user., secret: false}
  password: {description: The user's password.}
  client_id: {description: "For Privilege Cloud, a service user. It needs urls.identity.", secret: false}
  client_secret: {description: The service user's password.}
auth:
  - login:
      - request: POST /api/auth/{{ settings.method }}/Logon
        json: {username: "{{ credentials.username }}", password: "{{ credentials.password }}", concurrentSession: true}
        keep: {token: body}
    headers: {Authorization: "{{ session.token }}"}
    # The clients name this type even where there is no body.
    logout: {request: POST /api/auth/Logoff, headers: &json {Content-Type: application/json}}
  - oauth2: {host: identity, path: /oauth2/platformtoken}
    headers: {Authorization: "Bearer {{ session.token }}", X-IDAP-NATIVE-CLIENT: "true"}
test: {operation: search_accounts, arguments: {limit: 1}}

operations:
  search_accounts:
    description: Find privileged accounts in the vault by user name, host or safe. It shows no passwords.
    effect: read
    parameters:
      user: {description: "The account's user name, such as root."}
      hostname: {description: The host or address that the account is for., format: hostname}
      safe: {description: Only accounts in this safe., pattern: "^[^\\\\/:*<>\"|?%&+]+$"}
    steps:
      - request: GET /api/Accounts
        query:
          search: {$join: " ", $of: ["{{ raw(args.user) }}", "{{ raw(args.hostname) }}"]}
          filter:
            $first:
              - $if: settings.filters == "quoted" && args.safe.contains(" ")
                $first: ["safeName eq {{ quoted(args.safe) }}"]
              - safeName eq {{ args.safe }}
          limit: "{{ page.size }}"
        items: body.value
        # The link is relative to the PVWA, not to the request.
        paging: {style: link, link: 'body.nextLink == "" ? "" : "../" + body.nextLink'}

  list_account_activity:
    description: Show who retrieved, used or changed the password of a privileged account, and when.
    effect: read
    parameters:
      account_id: &account {description: "The id of the account, such as 12_3.", required: true}
    steps:
      - request: GET /api/Accounts/{{ args.account_id }}/Activities
        items: body.Activities

  rotate_password:
    description: Rotate the password of a privileged account, by marking it for the CPM to change at once.
    effect: write
    destructive: true
    parameters:
      account_id: *account
      whole_group: {type: boolean, description: Also change the other accounts of its group., default: false}
    steps:
      - request: POST /api/Accounts/{{ args.account_id }}/Change
        json: {ChangeEntireGroup: "{{ args.whole_group }}"}

  list_safe_members:
    description: List the users and groups who have access to a safe, with their permissions.
    effect: read
    parameters:
      safe: {description: The name of the safe., required: true}
    steps:
      - request: GET /api/Safes/{{ args.safe }}/Members
        query: {limit: "{{ page.size }}", offset: "{{ page.offset }}"}
        items: body.value
        total: body.count
        paging: {style: offset}

  list_live_sessions:
    description: List the privileged (PSM) sessions that are active now, with who is connected to which machine.
    effect: read
    parameters:
      user: &who {description: The user who connected.}
      hostname: &where {description: The machine that was connected to., format: hostname}
    steps:
      - request: GET /api/LiveSessions
        query: &sessions
          Search: {$first: ["{{ args.user }}", "{{ args.hostname }}"]}
          Limit: "{{ page.size }}"
          Offset: "{{ page.offset }}"
        items: body.LiveSessions
        # The API takes one search text, so a host that is given beside a user is matched here.
        where: &on_host >-
          !has(args.user) || !has(args.hostname) || row.RemoteMachine.lowerAscii().contains(args.hostname.lowerAscii())
        each: &session  # a whole row also has the recorded activities
          SessionID: "{{ row.SessionID }}"
          SessionGuid: "{{ row.SessionGuid }}"
          User: "{{ row.User }}"
          FromIP: "{{ row.FromIP }}"
          RemoteMachine: "{{ row.RemoteMachine }}"
          AccountUsername: "{{ row.AccountUsername }}"
          AccountAddress: "{{ row.AccountAddress }}"
          Protocol: "{{ row.Protocol }}"
          Client: "{{ row.Client }}"
          Start: "{{ row.Start }}"
          End: "{{ row.End }}"
          Duration: "{{ row.Duration }}"
          RiskScore: "{{ row.RiskScore }}"
          Severity: "{{ row.Severity }}"
          TicketID: "{{ row.TicketID }}"
          IsLive: "{{ row.IsLive }}"
          CanTerminate: "{{ row.CanTerminate }}"
        total: body.Total
        paging: {style: offset}

  search_recordings:
    description: Search the recordings of past privileged (PSM) sessions by user, machine or time.
    effect: read
    parameters:
      user: *who
      hostname: *where
      since: &since {description: "The earliest time, or how long ago, such as 24h.", format: date-time, default: 7d}
      until: {description: The latest time., format: date-time, default: now}
    steps:
      - request: GET /api/Recordings
        query:
          <<: *sessions
          FromTime: "{{ int(moment(args.since)) }}"
          ToTime: "{{ int(moment(args.until)) }}"
        items: body.Recordings
        where: *on_host
        each: *session
        total: body.Total
        paging: {style: offset}

  terminate_session:
    description: Terminate an active privileged (PSM) session, which disconnects its user.
    effect: write
    destructive: true
    parameters:
      session_id: {description: The SessionGuid of the live session., required: true}
    steps:
      - request: POST /api/LiveSessions/{{ args.session_id }}/Terminate
        headers: *json

  list_security_events:
    description: List Privileged Threat Analytics (PTA) alerts, such as suspected credential theft or risky sessions.
    effect: read
    parameters:
      status: {description: Only events in this state., enum: [OPEN, CLOSED]}
      since: *since
    steps:
      - request: GET /api/pta/API/Events/
        query: {status: "{{ args.status }}", fromUpdateDate: "{{ millis(moment(args.since)) }}"}
        items: body

  search_users:
    description: Find vault users by name, with their ids and whether they are disabled or suspended.
    effect: read
    parameters:
      user: {description: The user's name.}
    steps:
      - request: GET /api/Users
        query: {Search: "{{ args.user }}", ExtendedDetails: true}
        items: body.Users
        total: body.Total

  disable_user:
    description: Disable a vault user, so that they cannot sign in or reach privileged accounts.
    effect: write
    undo: {call: enable_user}
    parameters:
      user_id: &user {type: integer, description: The id of the vault user., required: true}
    steps:
      - request: POST /api/Users/{{ args.user_id }}/disable/
        headers: *json

  enable_user:
    description: Enable a vault user who was disabled.
    effect: write
    undo: {call: disable_user}
    parameters:
      user_id: *user
    steps:
      - request: POST /api/Users/{{ args.user_id }}/enable/
        headers: *json

  unlock_user:
    description: Unlock a vault user who was suspended, as after too many failed sign-ins.
    effect: write
    parameters:
      user_id: *user
    steps:
      - request: POST /api/Users/{{ args.user_id }}/Activate
        headers: *json
