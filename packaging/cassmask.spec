# build-rpm lays the files out, and defines the macros whose names start with `cassmask_`.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none

Name: cassmask
Version: %{cassmask_version}
Release: 1
Summary: %{cassmask_summary}
License: Apache-2.0
Requires: /bin/kill, tzdata
Recommends: ca-certificates
Requires(post): systemd

%description
%(cat %{cassmask_description})

%install
cp -a %{cassmask_root}/. %{buildroot}

%post
systemd-sysusers cassmask.conf
if [ "$1" = 1 ]; then
    systemctl preset cassmaskd.service > /dev/null 2>&1 || :
fi

%preun
if [ "$1" = 0 ]; then
    systemctl disable --now cassmaskd.service > /dev/null 2>&1 || :
fi

%postun
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" = 0 ] || systemctl try-restart cassmaskd.service || :
fi

# /var/lib/cassmask holds the masking secret. It is not listed, so removing the package leaves it.
%files
/usr/bin/*
/usr/lib/systemd/system/cassmaskd.service
/usr/lib/sysusers.d/cassmask.conf
%dir /etc/cassmask
%config(noreplace) /etc/cassmask/config.yaml
%license /usr/share/licenses/cassmask
%doc /usr/share/doc/cassmask
/usr/share/man/man1/*
/usr/share/bash-completion/completions/*
/usr/share/zsh/site-functions/*
/usr/share/fish/vendor_completions.d/*
